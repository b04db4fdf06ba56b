package frames

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

func message(size int) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(size)), bytes.Repeat([]byte{'x'}, size)...)
}

func FuzzAStreamPassesUnchangedUpToTheMessageRefused(f *testing.F) {
	whole := slices.Concat(message(3), message(0), message(700), message(1))
	for _, cut := range []int{0, 2, 5, 8, 13, 100, len(whole)} {
		for refused := range uint8(5) {
			f.Add(whole[:cut], refused)
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, refused uint8) {
		var sizes []int64
		want, complete := stream, 0
		for at := 0; at+headerSize <= len(stream); {
			size := int64(binary.BigEndian.Uint32(stream[at+1:]))
			if sizes = append(sizes, size); len(sizes) > int(refused) {
				want = stream[:at]
				break
			}
			if at += headerSize + int(size); at <= len(stream) {
				complete++
			}
		}
		errRefused := errors.New("refused")
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
			var seen []int64
			ended := 0
			got, err := io.ReadAll(iotest.HalfReader(&Reader{ReadCloser: io.NopCloser(pace(bytes.NewReader(stream))), Ended: func() { ended++ }, Admit: func(size int64) error {
				if seen = append(seen, size); len(seen) > int(refused) {
					return errRefused
				}
				return nil
			}}))
			if !bytes.Equal(got, want) || !slices.Equal(seen, sizes) || ended < complete || ended > complete+1 || errors.Is(err, errRefused) != (len(sizes) > int(refused)) {
				t.Fatalf("%d bytes of %d, the sizes %v of %v, %d ends of %d: %v", len(got), len(want), seen, sizes, ended, complete, err)
			}
		}
	})
}
