package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/tidegate/tidegate/client"
)

func ExampleTransport() {
	refused := false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fmt.Println(r.Header.Get("X-Request-Id"), r.Header.Get("X-Release-Tag")); !refused {
			refused = true
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	caller := &http.Client{Transport: &client.Transport{}}
	ctx := client.WithIncoming(context.Background(), http.Header{"X-Request-Id": {"order-7"}, "X-Release-Tag": {"v2"}})
	r, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, http.NoBody)
	res, err := caller.Do(r)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer res.Body.Close()
	fmt.Println(res.Status)
	// Output:
	// order-7 v2
	// order-7 v2
	// 200 OK
}

func ExampleQuota() {
	ctx, quota := context.Background(), &client.Quota{URL: "http://127.0.0.1:9901", Token: "a token with the role reporter"}
	reservation, err := quota.Reserve(ctx, client.Order{Ask: client.Ask{Limit: "monthly", Key: "acme", Amount: 500}, IdempotencyKey: "export-2027-01"})
	if err != nil {
		log.Fatal(err)
	}
	runJob := func(context.Context) {} // its requests, made through a Transport, are paid from the reservation
	runJob(client.WithReservation(ctx, reservation))
	if _, err := quota.Release(ctx, reservation); err != nil {
		log.Fatal(err)
	}
}
