package ginlimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/limits/ginlimit"
)

func get(service http.Handler, target string, header ...string) *httptest.ResponseRecorder {
	r, reply := httptest.NewRequest(http.MethodGet, target, http.NoBody), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	service.ServeHTTP(reply, r)
	return reply
}

func Example() {
	limiter, err := ginlimit.New(`{ shed: adaptive, limits: { per-ip: { key: ip, rate: 2/m } } }`)
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(limiter.Gin())
	router.GET("/", func(c *gin.Context) { c.String(http.StatusOK, "hello") })

	for range 3 {
		reply := get(router, "/")
		fmt.Println(reply.Code, reply.Header()["X-Tidegate-Reason"])
	}
	// Output:
	// 200 []
	// 200 []
	// 429 [rate_limited]
}

func ExampleLimiter_Handler() {
	limiter, err := ginlimit.New(`limits: { per-report: { key: "param:id", rate: 1/m } }`)
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	mux := http.NewServeMux()
	mux.Handle("GET /reports/{id}", limiter.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), "per-report"))

	fmt.Println(get(mux, "/reports/1").Code, get(mux, "/reports/1").Code, get(mux, "/reports/2").Code)
	// Output: 200 429 200
}

func ExampleWithCaller() {
	limiter, err := ginlimit.New(`limits: { plan: { key: consumer, rate: 10/m, tiers: { gold: { rate: 500/m } } } }`)
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	limited := limiter.Handler(http.NotFoundHandler())
	authenticated := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limited.ServeHTTP(w, r.WithContext(ginlimit.WithCaller(r.Context(), ginlimit.Caller{Consumer: "acme", Tier: "gold"})))
	})

	fmt.Println(get(authenticated, "/").Header().Get("RateLimit-Policy"))
	// Output: "plan";q=500;w=60
}
