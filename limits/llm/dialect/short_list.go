package dialect

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// shortList is a list in a provider's reply. Without a bound, a run of {} would decode to many times its size.
type shortList[T any] []T

const maxReplyItems = 4096

var errNotShortList = errors.New("not a list of a plausible length")

func (l *shortList[T]) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	start, err := d.ReadToken()
	if err != nil || start.Kind() == 'n' {
		return err
	}
	if start.Kind() != '[' {
		return errNotShortList
	}
	for d.PeekKind() != ']' {
		if len(*l) == maxReplyItems {
			return errNotShortList
		}
		var element T
		if err := json.UnmarshalDecode(d, &element); err != nil {
			return err
		}
		*l = append(*l, element)
	}
	_, err = d.ReadToken()
	return err
}
