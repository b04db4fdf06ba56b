// This program is built in a module of its own, as a user's would be.
//
//	service serve ADDRESS RULES               serves HTTP behind ginlimit, until it is interrupted
//	service job ADMIN TOKEN GATEWAY KEY       runs a batch job on a reservation
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/client"
	"github.com/tidegate/tidegate/limits/ginlimit"
	"github.com/tidegate/tidegate/limits/grpclimit"
)

func main() {
	if os.Args[1] == "job" {
		job(&client.Quota{URL: os.Args[2], Token: os.Args[3]}, os.Args[4], os.Args[5])
		return
	}
	limiter := must(ginlimit.New(os.Args[3]))
	defer limiter.Close()
	must(grpclimit.New("shed: adaptive")).Close()
	router := gin.New()
	router.GET("/ready", func(*gin.Context) {})
	router.GET("/", limiter.Gin(), func(*gin.Context) {})
	go func() { log.Fatal(router.Run(os.Args[2])) }()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	<-ctx.Done()
}

func job(quota *client.Quota, gateway, key string) {
	ctx, ask := context.Background(), client.Ask{Limit: "monthly", Key: "acme", Amount: 10}
	reservation := must(quota.Reserve(ctx, client.Order{Ask: ask, For: time.Hour}))
	answer := must(quota.Check(ctx, ask))
	_, err := quota.Reserve(ctx, client.Order{Ask: ask})
	refusal, _ := errors.AsType[*client.Error](err)
	fmt.Println(answer.Allowed, *answer.Left, answer.RetryAfter > 0, refusal.Status, refusal.Reason, refusal.RetryAfter > 0)
	for range 3 {
		r := must(http.NewRequestWithContext(client.WithReservation(ctx, reservation), http.MethodGet, gateway, http.NoBody))
		r.Header.Set("X-Api-Key", key)
		res := must((&client.Transport{}).RoundTrip(r))
		fmt.Println(res.StatusCode, res.Body.Close())
	}
	fmt.Println(must(quota.Get(ctx, reservation)).Drawn, must(quota.Settle(ctx, reservation, 2)).State)
	fmt.Println(must(quota.Release(ctx, must(quota.Reserve(ctx, client.Order{Ask: client.Ask{Limit: "monthly", Key: "acme"}})))).State)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
