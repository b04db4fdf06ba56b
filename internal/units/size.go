package units

import (
	"errors"
	"regexp"
	"strings"
)

// Size is a number of bytes. The zero value means that it was left out.
type Size int64

var (
	sizeForm = regexp.MustCompile(`^(` + number + `) ?([a-z]+)$`)
	// A lone letter is a power of two, as in nginx, whose settings are the ones that people bring.
	sizeUnits = map[string]float64{
		"b": 1, "byte": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30,
	}
)

// UnmarshalText reads forms such as 512KiB, "10 MB" and 1g.
func (s *Size) UnmarshalText(raw []byte) error {
	text := strings.ToLower(tidy(raw))
	parts := sizeForm.FindStringSubmatch(text)
	switch {
	case bareNumber.MatchString(text):
		return errors.New("has no unit; add B, KiB, MiB or GiB")
	case parts == nil || sizeUnits[parts[2]] == 0:
		return errors.New("is not a size; write one like 512KiB or 10MiB")
	case dottedThousands.MatchString(parts[1]):
		return errors.New("is ambiguous; write a number without separators")
	}
	bytes := parseNumber(parts[1]) * sizeUnits[parts[2]]
	if bytes < 1 || bytes > 1<<50 {
		return errors.New("is out of range: a size is from 1B to 1024TiB")
	}
	*s = Size(bytes)
	return nil
}
