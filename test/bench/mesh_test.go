package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tidegate/tidegate/test/harness"
)

// BenchmarkMesh offers the rate limit service calls at random times, and counts each one's latency from when it was due.
func BenchmarkMesh(b *testing.B) {
	const rules = `domain: mesh
descriptors:
  - { key: large, rate_limit: { unit: second, requests_per_unit: 4000 } }
  - { key: small, rate_limit: { unit: second, requests_per_unit: 50 } }`
	redis := harness.StartRedis(b)
	node := startGateway(b, fmt.Sprintf("access_log: off\nredis: { url: %s }\nrls: { listen: 127.0.0.1:0, rules: [%s] }\n", redis.Address, writeFile(b, "mesh.yaml", rules)))
	conn, err := grpc.NewClient("passthrough:///"+node.RLSAddress(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(b, err)
	defer conn.Close()
	var r report
	r.add("5,000 CALLS A SECOND", "P50", "P99", "OVER 20 ms", "OVER THE LIMIT", "NODE'S CPU, µs")
	row := func(title, key string, values int) {
		before := cpuTime(b, node.Process)
		took, over := offerCalls(b, pb.NewRateLimitServiceClient(conn), key, values)
		slow, _ := slices.BinarySearch(took, 20*time.Millisecond)
		p99 := took[len(took)*99/100]
		r.add(title, took[len(took)/2].Round(10*time.Microsecond).String(), figure(p99 < 10*time.Millisecond, "%v", p99.Round(10*time.Microsecond)),
			fmt.Sprintf("%.2f%%", 100*float64(len(took)-slow)/float64(len(took))), fmt.Sprintf("%.1f%%", 100*float64(over)/float64(len(took))),
			fmt.Sprint((cpuTime(b, node.Process)-before).Microseconds()/int64(len(took))))
	}
	row("one key, leased", "large", 1)
	row("1,000 keys, each call asks Redis", "small", 1000)
	redis.Kill()
	row("one key, Redis down", "large", 1)
	r.print()
}

// offerCalls returns the latencies in order.
func offerCalls(b *testing.B, service pb.RateLimitServiceClient, key string, values int) (took []time.Duration, over int) {
	const rate, seconds = 5000, 10
	var mu sync.Mutex
	var calls sync.WaitGroup
	due := time.Now()
	for n := range rate * seconds {
		due = due.Add(time.Duration(rand.ExpFloat64() * float64(time.Second) / rate))
		time.Sleep(time.Until(due))
		began := due
		calls.Go(func() {
			answer, err := service.ShouldRateLimit(b.Context(), &pb.RateLimitRequest{Domain: "mesh", Descriptors: []*common.RateLimitDescriptor{
				{Entries: []*common.RateLimitDescriptor_Entry{{Key: key, Value: fmt.Sprint(n % values)}}},
			}})
			mu.Lock()
			defer mu.Unlock()
			if took = append(took, time.Since(began)); err != nil {
				b.Error(err)
			} else if answer.GetOverallCode() != pb.RateLimitResponse_OK {
				over++
			}
		})
	}
	calls.Wait()
	slices.Sort(took)
	return took, over
}
