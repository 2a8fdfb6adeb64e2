package shop

import (
	"testing"

	"example.test/greeting"
)

func TestGreeting(t *testing.T) {
	if greeting.Text != "hello" {
		t.Fatal(greeting.Text)
	}
}
