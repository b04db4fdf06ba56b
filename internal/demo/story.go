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
}

// regulars call throughout.
var regulars = []crowd{
	{name: "browser", users: 200, perSecond: 25, method: http.MethodGet, target: "/products"},
	{name: "searcher", users: 200, perSecond: 35, method: http.MethodGet, target: "/search?q=rope"},
	{name: "buyer", users: 200, perSecond: 10, method: http.MethodPost, target: "/pay"},
	{name: "scraper", users: 1, perSecond: 20, method: http.MethodGet, target: "/products"},
}

// story repeats. It opens calmly because the shedder must see search's normal latency before it can tell a queue.
var story = []scene{
	{caption: "A normal day: shoppers browse and pay, and one scraper calls too often.", seconds: 2},
	{
		caption: "A sale: a rush sends search about three times what its workers can do.", seconds: 5,
		visitors: []crowd{{name: "hunter", users: 1000, perSecond: 200, method: http.MethodGet, target: "/search?q=sale"}},
	},
	{caption: "The rush is over.", seconds: 3},
	{caption: "An outage: payments answers every request with a 500.", seconds: 5, paymentsDown: true},
	{caption: "Payments is repaired.", seconds: 5},
}
