// Package sentinel turns Sentinel's rules into Tidegate's settings.
//
// Sentinel's Go and Java formats share field names that mean different things, so a file is first matched to
// exactly one format and kind. Each rule is then put in terms that are common to both, and added to a draft.
package sentinel

import (
	"errors"
	"fmt"
	"strings"
)

// File is one document of rules, as it was saved.
type File struct {
	Name    string
	Content []byte
}

// Options is what the files cannot say.
type Options struct {
	// Format, if set, is that of every file. Kind is that of every file that can be of it.
	Format, Kind string
	// Params are each [RESOURCE#]INDEX=SELECTOR, and say where a request has a hotspot rule's argument.
	Params []string
	// Upstream is the endpoint of all routes. Without it they get a placeholder.
	Upstream string
}

// Result is the settings, and what is not in them. All of its text is printable.
type Result struct {
	YAML []byte
	// LeftOut has a line for each rule, or part of one, that was not carried over.
	LeftOut []string
	// Unrouted has a line for each limit that no route uses.
	Unrouted []string
}

// Import converts the files together. The error is about options, or files that cannot be read with certainty.
func Import(files []File, options Options) (Result, error) {
	params, err := parseParams(options.Params)
	if err = errors.Join(err, options.check()); err != nil {
		return Result{}, err
	}
	d := newDraft(params)
	var problems []error
	for _, file := range files {
		if err := d.addFile(file, options); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", printable(file.Name), err))
		}
	}
	if len(problems) > 0 {
		return Result{}, errors.Join(problems...)
	}
	return Result{YAML: d.yaml(options.Upstream), LeftOut: d.leftOut, Unrouted: d.unrouted}, nil
}

func (o Options) check() error {
	formatKnown, kindKnown := o.Format == "", o.Kind == ""
	for _, s := range shapes {
		formatKnown, kindKnown = formatKnown || s.format == strings.ToLower(o.Format), kindKnown || s.kind == strings.ToLower(o.Kind)
	}
	switch {
	case !formatKnown:
		return fmt.Errorf("--format %q is not go or java; the dashboard's is java", o.Format)
	case !kindKnown:
		return fmt.Errorf("--kind %q is not one of flow, isolation, hotspot, breaker and system", o.Kind)
	}
	return nil
}

func (d *draft) addFile(file File, options Options) error {
	doc, err := parse(file.Content)
	if err != nil {
		return err
	}
	name := printable(file.Name)
	if len(doc.rules) == 0 {
		d.sources = append(d.sources, name+": no rules")
		return nil
	}
	s, err := doc.shape(strings.ToLower(options.Format), strings.ToLower(options.Kind))
	if err != nil {
		return err
	}
	d.sources = append(d.sources, fmt.Sprintf("%s: %s", name, s))
	for i, fields := range doc.rules {
		r, err := s.decode(fields)
		if err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
		d.at = fmt.Sprintf("%s, rule %d", name, i+1)
		if resource := fields.text("resource"); resource != "" {
			d.at += fmt.Sprintf(" (%q)", resource)
		}
		d.leaveOut(r.addTo(d))
	}
	for _, app := range doc.apps {
		d.apps[app] = true
	}
	return nil
}
