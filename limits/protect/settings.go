package protect

import (
	"cmp"
	"errors"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is the `protect` section. The zero value is on, with the defaults.
type Settings struct {
	CPU      units.Percent `yaml:"cpu" doc:"The share of its CPU above which the node lets no queue build. Default: 75%, and only a long queue counts."`
	Memory   units.Size    `yaml:"memory" doc:"The memory above which requests are refused. Default: 90% of GOMEMLIMIT or of the container's limit."`
	InFlight int64         `yaml:"in_flight" doc:"The most requests in flight, streams and tunnels included. Default: no bound."`
	Rate     units.Rate    `yaml:"rate" doc:"The most requests that the node takes in, such as 5000/s. Default: no bound."`
	off      bool
}

// UnmarshalShorthand reads `off`.
func (s *Settings) UnmarshalShorthand(word string) error {
	if s.off = strings.EqualFold(word, "off") || strings.EqualFold(word, "false"); !s.off {
		return errors.New("is not `off`, or entries such as { cpu: 80%, in_flight: 5000 }; it is on if left out")
	}
	return nil
}

// Check reports what is wrong with the settings.
func (s Settings) Check(at *check.Field) {
	if field := at.Key("cpu"); field.Present() && s.CPU == 0 {
		field.Errorf("%s is too low; give a share above 0%%", field.Word())
	}
	if field := at.Key("in_flight"); field.Present() && s.InFlight < 1 {
		field.Errorf("%s is too small; give 1 or more, or remove it for no bound", field.Word())
	}
}

// memoryCeiling returns the bytes at which a priority with so many above it is refused, or 0 if it never is.
func (s Settings) memoryCeiling(limit, rank int64) int64 {
	return int64(cmp.Or(float64(s.Memory), 0.9*float64(limit)) * (1 - memoryReserve*float64(rank)))
}
