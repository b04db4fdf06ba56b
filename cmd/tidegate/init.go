package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starter []byte

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a small settings file to start from",
		Long:  "Init writes a commented settings file, or prints it for -c -. It never replaces a file.",
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "-" {
			_, err := cmd.OutOrStdout().Write(starter)
			return err
		}
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists; name another file with -c", *path)
		}
		if err != nil {
			return err
		}
		_, err = file.Write(starter)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, os.Remove(*path))
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %[1]s. Put your service under `endpoints`, then run `tidegate run -c %[1]s`.\n", *path)
		return err
	}
	return cmd
}
