#[test]
fn it_greets() {
    assert_eq!(greeting::TEXT, "hello");
}
