// Package chaos keeps three nodes under load while it breaks what they depend on, and checks what the docs promise of
// that. It runs only when given -chaos, as by `make chaos`. docs/reliability.md has the method and the figures.
package chaos
