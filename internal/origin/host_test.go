package origin

import (
	"regexp"
	"testing"
)

func FuzzValidHostKeepsToItsGrammar(f *testing.F) {
	grammar := regexp.MustCompile(`^(([\w-]+(\.[\w-]+)*\.?|\[[0-9A-Fa-f:.]+\])(:\d*)?)?$`)
	for _, host := range []string{"", "a", "A_b-1.c.:80", "a:", ":80", ".", ".a", "a..b", "a:b", "a:1:2", "a@b", "a b", "\x01", "é", "[::1]", "[::1]:1", "[::1", "[]", "[g]", "[1]x", "[1]]", "a]:1"} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		if got := ValidHost(host); got != grammar.MatchString(host) {
			t.Errorf("ValidHost(%q) = %t", host, got)
		}
	})
}
