package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/licensecheck"
)

// shippable has the licences that ask nothing of the rest of a static binary. Any other is refused: the GPL, the AGPL
// and the SSPL would cover the whole program, and the LGPL would need it to be relinkable.
var shippable = []string{
	"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "CC0-1.0", "ISC", "MIT", "Unlicense",
	// Copyleft on its own files alone, which are not changed. The notices say where their source is.
	"MPL-2.0",
	// Lets a font be bundled with any program.
	"OFL-1.1",
}

// leastKnown is the percentage of a licence file that must be known text. The rest is headings and copyright lines;
// more than that could be terms of its own.
const leastKnown = 75

// harmless has, by their SHA-256, the licence files that have more unknown text than that, and no terms in it.
var harmless = []string{
	"ee35498e6684b30c9efaae009415884772f4450b3f6a3ae49103cd550a2c8ceb", // lucide-react lists the icons that each licence is for
}

// needNoText has the licences that ask for no notice, so a package need only declare them.
var needNoText = []string{"0BSD", "CC0-1.0", "Unlicense"}

// licenceFile matches the texts that grant rights, as opposed to notices.
var licenceFile = regexp.MustCompile(`(?i)licen[cs]e|copying`)

// judge sets the licences, and says why the component cannot be shipped. Where a choice of licences is offered, all must
// be shippable.
func (c *component) judge() (err error) {
	for _, name := range slices.Sorted(maps.Keys(c.texts)) {
		if !licenceFile.MatchString(filepath.Base(name)) {
			continue
		}
		text := []byte(c.texts[name])
		found, digest := licensecheck.Scan(text), fmt.Sprintf("%x", sha256.Sum256(text))
		if found.Percent < leastKnown && !slices.Contains(harmless, digest) {
			err = errors.Join(err, fmt.Errorf("its licence is unknown: %.0f%% of %s is known text (SHA-256 %s)", found.Percent, name, digest))
		}
		for _, match := range found.Match {
			c.licences = append(c.licences, match.ID)
		}
	}
	if len(c.licences) == 0 && err == nil && !slices.Contains(needNoText, c.declared) {
		err = errors.New("it has no licence text")
	}
	if c.declared != "" {
		c.licences = append(c.licences, c.declared)
	}
	c.licences = slices.Compact(slices.Sorted(slices.Values(c.licences)))
	for _, licence := range c.licences {
		if !slices.Contains(shippable, licence) {
			err = errors.Join(err, fmt.Errorf("it is under %s", licence))
		}
	}
	return err
}
