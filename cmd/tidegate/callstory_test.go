package main

import "testing"

func TestMoneyKeepsCentsAndThreeDigits(t *testing.T) {
	for amount, want := range map[float64]string{0: "0.00", 2.5: "2.50", 1234.567: "1234.57", 0.1: "0.10", 0.01234: "0.0123", 0.00000015: "0.00000015", 0.09999: "0.10"} {
		if got := money(amount); got != want {
			t.Errorf("%g is %s, want %s", amount, got, want)
		}
	}
}
