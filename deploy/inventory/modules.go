package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// legalFile matches the files that hold a licence or a notice, and not code with such a name.
var legalFile = regexp.MustCompile(`^(?i:(un)?licen[cs]e|copying|copyright|notice|patents|third.party.notices)([-_.][-\w.]*)?$`)

func isLegal(name string) bool {
	return legalFile.MatchString(name) && !slices.Contains([]string{".go", ".s", ".sh", ".csv"}, filepath.Ext(name))
}

type goPackage struct {
	Dir    string
	Module *struct {
		Path, Version, Dir string
		Main               bool
	}
}

// goModules returns the standard library, and each module that has a package in the program for any target.
func (r release) goModules() ([]*component, error) {
	standard, err := r.standardLibrary()
	if err != nil {
		return nil, err
	}
	found := map[string]*component{standard.name: standard}
	for _, target := range r.targets {
		system, architecture, _ := strings.Cut(target, "/")
		listing, err := r.goCommand([]string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + architecture}, "list", "-buildvcs=false", "-pgo=off", "-deps", "-json=Dir,Module", r.program)
		if err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
			var p goPackage
			if err := decoder.Decode(&p); err != nil {
				return nil, err
			}
			m := p.Module
			if m == nil || m.Main {
				continue
			}
			if found[m.Path] == nil {
				found[m.Path] = &component{name: m.Path, version: m.Version, ecosystem: "golang", source: "https://pkg.go.dev/" + m.Path + "@" + m.Version, texts: map[string]string{}}
			}
			// A package may have been copied in under a licence of its own.
			for dir := p.Dir; strings.HasPrefix(dir, m.Dir); dir = filepath.Dir(dir) {
				if err := found[m.Path].readTexts(m.Dir, dir); err != nil {
					return nil, err
				}
			}
		}
	}
	return slices.Collect(maps.Values(found)), nil
}

func (r release) standardLibrary() (*component, error) {
	env, err := r.goCommand(nil, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	version, root, _ := strings.Cut(strings.TrimSpace(string(env)), "\n")
	c := &component{name: "stdlib", version: strings.TrimPrefix(version, "go"), ecosystem: "golang", source: "https://go.dev/dl/", texts: map[string]string{}}
	// Some distributions move the licence out of GOROOT. The vendored golang.org/x has the same one.
	for _, dir := range []string{root, filepath.Join(root, "src/vendor/golang.org/x/net")} {
		if err := c.readTexts(dir, dir); err != nil || c.texts["LICENSE"] != "" {
			return c, err
		}
	}
	return c, nil
}

func (c *component) readTexts(root, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || !isLegal(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		c.texts[strings.TrimPrefix(path, root+"/")] = string(text)
	}
	return nil
}

func (r release) goCommand(env []string, args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.root, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}
