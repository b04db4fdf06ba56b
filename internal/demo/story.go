package demo

import (
	"encoding/json"
	"net/http"
)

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
	// rollout names an upstream. The scene lasts until its rollout ends, at most, and is left out once it has.
	rollout string
}

// regulars call throughout.
var regulars = []crowd{
	{name: "browser", users: 200, perSecond: 25, method: http.MethodGet, target: "/products"},
	{name: "searcher", users: 200, perSecond: 35, method: http.MethodGet, target: "/search?q=rope"},
	{name: "customer", users: 200, perSecond: 20, method: http.MethodPost, target: "/checkout"},
	{name: "buyer", users: 200, perSecond: 10, method: http.MethodPost, target: "/pay"},
	{name: "scraper", users: 1, perSecond: 20, method: http.MethodGet, target: "/products"},
	asking("helpdesk", 1, object{"model": "tide-mini", "stream": true}, 120),
	asking("analyst", 1, object{"model": "tide-large", "stream": true, "max_tokens": 80}, 30),
	asking("analyst", 1, object{"model": "tide-reasoner", "stream": true, "max_tokens": 40}, 10),
	// This one wants more than twice its budget.
	asking("copywriter", 2, object{"model": "tide-mini", "max_tokens": 500}, 30),
}

// asking returns a consumer who calls a language model with a prompt of so many words.
func asking(consumer string, perSecond int, call object, promptWords int) crowd {
	call["messages"] = []object{{"role": "user", "content": words(promptWords)}}
	body, _ := json.Marshal(call) // these types always encode
	return crowd{name: consumer, users: 1, perSecond: perSecond, method: http.MethodPost, target: "/v1/chat/completions", key: "demo-key-of-" + consumer, body: string(body)}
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
	{
		caption: "A release: reviews v2 has a fifth of the users, and fails one request in ten.", seconds: 30, rollout: "reviews",
		visitors: []crowd{{name: "reader", users: 10_000, perSecond: 200, method: http.MethodGet, target: "/reviews"}},
	},
	{
		caption: "Another: basket v2 is sound, but the gateway wants evidence of that.", seconds: 60, rollout: "basket",
		visitors: []crowd{{name: "shopper", users: 10_000, perSecond: 250, method: http.MethodPost, target: "/basket"}},
	},
}
