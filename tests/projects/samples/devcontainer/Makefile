test:
	test "$$FLAVOUR $$SHOP $$USER" = "mint project hutch"
	test -f /copied -a -w ~/installed -a ! -e /host
	echo "$$PATH" | grep :/opt/shop
	@echo passed
