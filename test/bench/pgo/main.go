// Command pgo merges CPU profiles into one for the compiler, without the paths of the machine that made them.
package main

import (
	"log"
	"os"

	"github.com/google/pprof/profile"
)

func main() {
	var all []*profile.Profile
	for _, path := range os.Args[1:] {
		content, err := os.ReadFile(path)
		check(err)
		one, err := profile.ParseData(content)
		check(err)
		all = append(all, one)
	}
	merged, err := profile.Merge(all)
	check(err)
	for _, function := range merged.Function {
		function.Filename = ""
	}
	for _, mapping := range merged.Mapping {
		mapping.File = ""
	}
	check(merged.Write(os.Stdout))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
