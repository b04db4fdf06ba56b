package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// report has a line for each component, under the verdict.
func report(components []*component, refusals []error) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "%d components, of which %d cannot be shipped.\n", len(components), len(refusals))
	for _, refusal := range refusals {
		fmt.Fprintln(&out, refusal)
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFROM\tNAME\tVERSION\tLICENCES")
	for _, c := range components {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.ecosystem, c.name, c.version, strings.Join(c.licences, ", "))
	}
	_ = table.Flush() // into memory
	return out.Bytes()
}

// notices has every text that must go with a copy of the binary.
func notices(components []*component) []byte {
	out := bytes.NewBufferString("Tidegate includes the following works of others. The source of each is at the address given, under its own licence.\n")
	for _, c := range components {
		fmt.Fprintf(out, "\n%s\n%s %s (%s)\n%s\n", strings.Repeat("=", 80), c.name, c.version, strings.Join(c.licences, ", "), c.source)
		for _, name := range slices.Sorted(maps.Keys(c.texts)) {
			fmt.Fprintf(out, "\n--- %s\n\n%s\n", name, strings.Trim(c.texts[name], "\r\n"))
		}
	}
	return out.Bytes()
}

var purlEscapes = strings.NewReplacer("@", "%40", "+", "%2B")

func packageURL(ecosystem, name, version string) string {
	return "pkg:" + ecosystem + "/" + purlEscapes.Replace(name) + "@" + purlEscapes.Replace(version)
}

// sbom has no time or serial number, so that one commit always gives the same bytes.
func sbom(version string, components []*component) ([]byte, error) {
	var listed []cdx.Component
	var refs []string
	for _, c := range components {
		var licences cdx.Licenses
		for _, id := range c.licences {
			licences = append(licences, cdx.LicenseChoice{License: &cdx.License{ID: id}})
		}
		purl := packageURL(c.ecosystem, c.name, c.version)
		refs = append(refs, purl)
		listed = append(listed, cdx.Component{
			Type: cdx.ComponentTypeLibrary, BOMRef: purl, PackageURL: purl, Name: c.name, Version: c.version, Licenses: &licences,
			ExternalReferences: &[]cdx.ExternalReference{{Type: cdx.ERTypeDistribution, URL: c.source}},
		})
	}
	bill, own := cdx.NewBOM(), packageURL("generic", "tidegate", version)
	bill.Metadata = &cdx.Metadata{Component: &cdx.Component{Type: cdx.ComponentTypeApplication, BOMRef: own, PackageURL: own, Name: "tidegate", Version: version}}
	bill.Components, bill.Dependencies = &listed, &[]cdx.Dependency{{Ref: own, Dependencies: &refs}}
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bill, cdx.SpecVersion1_6)
	return out.Bytes(), err
}
