// Inventory lists what is built into the binaries, writes an SBOM, a licence report and the notices that go with
// them, and fails on a licence that Tidegate cannot ship under. It is a module of its own, so that its libraries
// are not the gateway's.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// component is somebody else's work that is in a binary.
type component struct {
	name, version string
	// ecosystem is the type in its package URL.
	ecosystem string
	// source is where its source code can be had.
	source string
	// texts is what it asks to have passed on, by the file's name.
	texts map[string]string
	// declared is the licence that its package names, if it names one.
	declared string
	// licences is the SPDX names, which judge works out.
	licences []string
}

// release is what is to be listed.
type release struct {
	root, program, version string
	// targets are as in linux/amd64.
	targets []string
}

func main() {
	var r release
	flag.StringVar(&r.root, "root", "../..", "the checkout")
	flag.StringVar(&r.program, "program", "./cmd/tidegate", "the main package in it")
	flag.StringVar(&r.version, "version", "devel", "its version")
	out := flag.String("out", ".", "the folder to write to")
	flag.Parse()
	if r.targets = flag.Args(); len(r.targets) == 0 {
		fmt.Fprintln(os.Stderr, "name the targets, as in linux/amd64")
		os.Exit(2)
	}
	if err := r.write(*out); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// write leaves only the report if a component is refused.
func (r release) write(dir string) error {
	modules, err := r.goModules()
	if err != nil {
		return err
	}
	packages, err := consolePackages(filepath.Join(r.root, "web"))
	if err != nil {
		return err
	}
	components := slices.Concat(modules, packages)
	slices.SortFunc(components, func(a, b *component) int {
		return cmp.Or(strings.Compare(a.ecosystem, b.ecosystem), strings.Compare(a.name, b.name))
	})
	var refusals []error
	for _, c := range components {
		if err := c.judge(); err != nil {
			refusals = append(refusals, fmt.Errorf("cannot ship %s %s: %w", c.name, c.version, err))
		}
	}
	put := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o644) }
	if err := errors.Join(append(refusals, put("licences.txt", report(components, refusals)))...); err != nil {
		return err
	}
	bill, err := sbom(r.version, components)
	if err != nil {
		return err
	}
	return errors.Join(put("sbom.cdx.json", bill), put("THIRD-PARTY-NOTICES.txt", notices(components)))
}
