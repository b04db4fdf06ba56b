package config

// Source says where the settings live.
type Source string

// The sources.
const (
	File Source = "file"
	NATS Source = "nats"
)

// Choices lists the sources.
func (Source) Choices() []string { return []string{string(File), string(NATS)} }
