package selector

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/testkit"
)

func FuzzASelectorReadsBackAndFindsItsValue(f *testing.F) {
	for _, seed := range []string{"ip", " IP: ", "header:x-user", "header: Host", "cookie:session", "query:a b", "query:a:", "claim:a.b", "param:id", "header:a,b", "entry:x"} {
		f.Add(seed, "ann")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		var s, again Selector
		if s.UnmarshalText([]byte(text)) != nil {
			return
		}
		written := List{s}.String()
		if err := again.UnmarshalText([]byte(written)); err != nil || again != s || s.Kind == Entry || strings.Contains(written, ",") {
			t.Fatalf("%q is %+v, and is written as %q, which is %+v (%v)", text, s, written, again, err)
		}
		req := testkit.Request()
		switch {
		case s.Kind == Header && s.Name != "Host":
			req.HTTP.Header.Set(strings.ToLower(s.Name), value)
		case s.Kind == Query:
			req.HTTP.URL.RawQuery = url.Values{s.Name: {value, "second"}, s.Name + "x": {"other"}}.Encode()
		case s.Kind == Cookie && httpguts.ValidHeaderFieldName(value):
			req.HTTP.AddCookie(&http.Cookie{Name: "x" + s.Name, Value: "other"})
			req.HTTP.AddCookie(&http.Cookie{Name: s.Name, Value: value})
		default:
			return
		}
		key, has := List{s}.Key("limit", req)
		if got := s.Value(req); got != value || has != (value != "") || has && key != NewKey("limit", value) {
			t.Fatalf("%q selects %q, not %q", text, got, value)
		}
	})
}

func FuzzDifferentValuesHaveDifferentKeys(f *testing.F) {
	f.Add("n|ab|c", "n|a|bc")
	f.Add("n", "n|")
	f.Add("n|\x01a", "n||a")
	f.Add("n|"+strings.Repeat("a", 300), "n|"+strings.Repeat("a", 301))
	f.Fuzz(func(t *testing.T, first, second string) {
		a, b := strings.Split(first, "|"), strings.Split(second, "|")
		if (NewKey(a[0], a[1:]...) == NewKey(b[0], b[1:]...)) != slices.Equal(a, b) {
			t.Fatalf("the keys of %q and %q", a, b)
		}
	})
}

// A caller must not get a new counter by adding what servers ignore.
func FuzzAPathHasOneKeyWhateverItsParameters(f *testing.F) {
	f.Add("orders/7", "jsessionid=1", uint8(0))
	f.Add("pkg.Service/Method/", "", uint8(1))
	f.Add("", "a;b", uint8(0))
	f.Add("a/", "x", uint8(5))
	f.Fuzz(func(t *testing.T, path, parameter string, place uint8) {
		segments := strings.Split(path, "/")
		if strings.Contains(parameter, "/") || slices.Contains(segments[:len(segments)-1], "") || slices.Contains(segments, ".") || slices.Contains(segments, "..") {
			return // the path is not normalised, as a request's is
		}
		plain, varied := testkit.Request(), testkit.Request()
		segments[int(place)%len(segments)] += ";" + parameter
		plain.Path, varied.Path = "/"+path, "/"+strings.Join(segments, "/")
		// The parameters may also stand as segments of their own.
		padded := testkit.Request()
		padded.Path = []string{"/;", "/.;", "/x/..;"}[place%3] + parameter + varied.Path
		for _, kind := range []Kind{Path, GRPCService, GRPCMethod} {
			s := Selector{Kind: kind}
			if want := s.Value(plain); s.Value(varied) != want || s.Value(padded) != want {
				t.Fatalf("the %s of %q is %q, of %q is %q, and of %q is %q", kind, plain.Path, want, varied.Path, s.Value(varied), padded.Path, s.Value(padded))
			}
		}
	})
}
