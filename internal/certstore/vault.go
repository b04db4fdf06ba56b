package certstore

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/crypto/argon2"

	"github.com/tidegate/tidegate/internal/broker"
)

const (
	subjectPrefix = "acme."
	// proofSubject has the salt, and then nothing, encrypted. Whoever writes it first sets the fleet's secret.
	proofSubject = subjectPrefix + "proof"

	// These are part of the stored format.
	saltSize, keySize                   = 16, 32
	argonPasses, argonKiB, argonThreads = 2, 19 << 10, 1
)

var errWrongSecret = errors.New("tls.acme.secret is not the one that the fleet's certificates are encrypted with; " +
	"until it is, this node serves those that it has, and neither orders nor shares any")

// entry names a value.
type entry struct{ kind, name string }

// subject has a hash, since a name may hold what a subject may not.
func (e entry) subject() string {
	return fmt.Sprintf("%s%s.%x", subjectPrefix, e.kind, sha256.Sum256([]byte(e.name)))
}

// vault is the stream as a map whose values are encrypted, and bound to their fleet and name. An empty value
// stands for none.
type vault struct {
	stream *broker.Stream
	secret string

	mu   sync.Mutex // guards the key, and the salt that it was derived with
	salt []byte
	key  cipher.AEAD
}

// unlock returns the key if the secret is the fleet's. It asks each time, since the stream may have been made anew
// with another secret.
func (v *vault) unlock(ctx context.Context) (cipher.AEAD, error) {
	proof, err := v.stream.Last(ctx, proofSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		salt := make([]byte, saltSize)
		_, _ = rand.Read(salt) // never fails
		body := append(bytes.Clone(salt), v.derive(salt).Seal(nil, nil, nil, v.binding(proofSubject))...)
		if _, err = v.stream.Put(ctx, proofSubject, body, jetstream.WithExpectLastSequencePerSubject(0)); err == nil || broker.IsConflict(err) {
			proof, err = v.stream.Last(ctx, proofSubject)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(proof.Data) < saltSize {
		return nil, errWrongSecret
	}
	key := v.derive(proof.Data[:saltSize])
	if _, err := key.Open(nil, nil, proof.Data[saltSize:], v.binding(proofSubject)); err != nil {
		return nil, errWrongSecret
	}
	return key, nil
}

func (v *vault) derive(salt []byte) cipher.AEAD {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !bytes.Equal(salt, v.salt) {
		// Neither fails with a key of this size.
		block, _ := aes.NewCipher(argon2.IDKey([]byte(v.secret), salt, argonPasses, argonKiB, argonThreads, keySize))
		v.key, _ = cipher.NewGCMWithRandomNonce(block)
		v.salt = salt
	}
	return v.key
}

func (v *vault) binding(subject string) []byte { return []byte(v.stream.Subject(subject)) }

// get also returns the sequence with which to swap the value. One that is not authentic counts as none, so that
// it is replaced: the secret is known to be right by then.
func (v *vault) get(ctx context.Context, e entry) (value []byte, sequence uint64, err error) {
	key, err := v.unlock(ctx)
	if err != nil {
		return nil, 0, err
	}
	message, err := v.stream.Last(ctx, e.subject())
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	if value, err = key.Open(nil, nil, message.Data, v.binding(e.subject())); err != nil {
		v.stream.OnError(fmt.Errorf("the fleet's %s %s was not written with tls.acme.secret, and is ignored", e.kind, e.name))
		value = nil
	}
	return value, message.Sequence, nil
}

func (v *vault) put(ctx context.Context, e entry, value []byte, options ...jetstream.PublishOpt) error {
	key, err := v.unlock(ctx)
	if err == nil {
		_, err = v.stream.Put(ctx, e.subject(), key.Seal(nil, nil, value, v.binding(e.subject())), options...)
	}
	return err
}

// swap is put, unless the value has been written since get returned that sequence. See broker.IsConflict.
func (v *vault) swap(ctx context.Context, e entry, value []byte, sequence uint64) error {
	return v.put(ctx, e, value, jetstream.WithExpectLastSequencePerSubject(sequence))
}

// version changes with each write of that kind, and when the stream is made anew.
func (v *vault) version(ctx context.Context, kind string) (string, error) {
	message, err := v.stream.Last(ctx, subjectPrefix+kind+".*")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "none", nil
	} else if err != nil {
		return "", err
	}
	return fmt.Sprint(message.Sequence, message.Time.UnixNano()), nil
}
