package attribution

import "sync"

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

func (x *requestIndex) put(request hash, user digest) {
	shard := &x[request%requestShards]
	shard.Lock()
	shard.users.put(request, user, rememberedRequests/requestShards)
	shard.Unlock()
}

func (x *requestIndex) user(request hash) (digest, bool) {
	shard := &x[request%requestShards]
	shard.Lock()
	defer shard.Unlock()
	return shard.users.get(request)
}
