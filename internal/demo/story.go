package demo

import "net/http"

// scene is a stretch of the story. Its caption says what is done to the gateway; how the gateway responds is
// left to the account and the observer.
type scene struct {
	caption string
	seconds int
	// visitors come on top of the regulars.
	visitors     []crowd
	paymentsDown bool
	// compared is the paths whose replies are summed up at its end.
	compared []string
}

// regulars call throughout.
var regulars = []crowd{
	{name: "browser", users: 200, perSecond: 25, method: http.MethodGet, target: "/products"},
	{name: "searcher", users: 200, perSecond: 35, method: http.MethodGet, target: "/search?q=rope"},
	{name: "customer", users: 200, perSecond: 20, method: http.MethodPost, target: "/checkout"},
	{name: "buyer", users: 200, perSecond: 10, method: http.MethodPost, target: "/pay"},
	{name: "scraper", users: 1, perSecond: 20, method: http.MethodGet, target: "/products"},
}

// story repeats.
var story = []scene{
	{caption: "A normal day: shoppers browse and pay, and one scraper calls too often.", seconds: 2},
	{
		caption: "A sale: searches swamp the database, which checkout needs too.", seconds: 6,
		visitors: []crowd{{name: "hunter", users: 1000, perSecond: 400, method: http.MethodGet, target: "/search?q=sale"}},
		compared: []string{"/checkout", "/search"},
	},
	{caption: "The rush is over.", seconds: 3},
	{caption: "An outage: payments answers every request with a 500.", seconds: 5, paymentsDown: true},
	{caption: "Payments is repaired.", seconds: 5},
}
