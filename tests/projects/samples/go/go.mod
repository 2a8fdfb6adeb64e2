module example.test/shop

go 1.24

require example.test/greeting v1.0.0
