package attribution

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// digest names a user or a conversion without a secret, so that a guess could be tested against it. It stays in memory.
type digest = [16]byte

// hash is what is stored in a digest's place. Zero is none. Two of four million users share one in about one fleet in
// two million.
type hash uint64

// MarshalText writes 16 hex digits, since JSON's numbers are too short.
func (h hash) MarshalText() ([]byte, error) {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], uint64(h))
	return hex.AppendEncode(make([]byte, 0, 2*len(raw)), raw[:]), nil
}

// UnmarshalText reads hex digits.
func (h *hash) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*h = hash(value)
	return err
}

// hasher turns digests into keyed hashes. It is not safe for concurrent use.
type hasher func(digest) hash

func newHasher(secret []byte) hasher {
	mac, sum := hmac.New(sha256.New, secret), make([]byte, 0, sha256.Size)
	return func(d digest) hash {
		if d == (digest{}) {
			return 0
		}
		mac.Reset()
		mac.Write(d[:])
		return hash(binary.BigEndian.Uint64(mac.Sum(sum)))
	}
}

// hashRequest needs no secret: a request's id is in the logs, and says nothing of its user.
func hashRequest(id string) hash { return hash(xxhash.Sum64String(id)) }
