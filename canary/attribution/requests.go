package attribution

import (
	"sync"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// rememberedRequests is how many of a node's latest requests a conversion can name, give or take the shards' luck.
	rememberedRequests = 440_000
	requestShards      = 16
)

// requestIndex knows the users of this node's latest requests. It is in memory only: to store it would take a write for
// each request.
type requestIndex [requestShards]struct {
	sync.Mutex
	users generations[digest]
}

// put keeps a made-up user from replacing another. Services pass a request's id on to their own calls, which seldom have
// the sticky key.
func (x *requestIndex) put(request hash, user record.User) {
	shard := &x[request%requestShards]
	shard.Lock()
	defer shard.Unlock()
	if !user.Known {
		if _, taken := shard.users.get(request); taken {
			return
		}
	}
	shard.users.put(request, user.Key, rememberedRequests/requestShards)
}

func (x *requestIndex) user(request hash) (digest, bool) {
	shard := &x[request%requestShards]
	shard.Lock()
	defer shard.Unlock()
	return shard.users.get(request)
}
