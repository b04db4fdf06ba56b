package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// bundledHeading starts each package in the list that Vite writes of what it bundled.
var bundledHeading = regexp.MustCompile(`(?m)^## (\S+) - (\S+)(?: \((.*)\))?$`)

// assetLicences has the packages that are not scripts, which Vite leaves out, with where the build puts their licences.
var assetLicences = map[string]string{"@fontsource-variable/inter": "dist/assets/inter-license*.txt"}

// consolePackages reads the console's committed build, so it needs no Node.
func consolePackages(web string) ([]*component, error) {
	list, err := os.ReadFile(filepath.Join(web, "dist/licenses.txt"))
	if err != nil {
		return nil, err
	}
	var packages []*component
	texts := bundledHeading.Split(string(list), -1)[1:]
	for i, heading := range bundledHeading.FindAllStringSubmatch(string(list), -1) {
		packages = append(packages, npmPackage(heading[1], heading[2], heading[3], texts[i]))
	}

	var lock struct {
		Packages map[string]struct {
			Version, License string
			Dependencies     map[string]string
		}
	}
	content, err := os.ReadFile(filepath.Join(web, "package-lock.json"))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &lock); err != nil {
		return nil, fmt.Errorf("package-lock.json: %w", err)
	}
	for name := range lock.Packages[""].Dependencies {
		if slices.ContainsFunc(packages, func(c *component) bool { return c.name == name }) {
			continue
		}
		// One that is in neither list has no text, and is refused for that.
		var text []byte
		if files, _ := filepath.Glob(filepath.Join(web, assetLicences[name])); assetLicences[name] != "" && len(files) == 1 {
			if text, err = os.ReadFile(files[0]); err != nil {
				return nil, err
			}
		}
		locked := lock.Packages["node_modules/"+name]
		packages = append(packages, npmPackage(name, locked.Version, locked.License, string(text)))
	}
	return packages, nil
}

func npmPackage(name, version, declared, text string) *component {
	c := &component{name: name, version: version, ecosystem: "npm", declared: declared, source: "https://www.npmjs.com/package/" + name + "/v/" + version}
	if text = strings.TrimSpace(text); text != "" {
		c.texts = map[string]string{"LICENSE": text}
	}
	return c
}
