package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/demo"
)

const demoSecretVariable = "TIDEGATE_DEMO_SECRET"

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the gateway guard a small shop",
		Long: "Demo starts the gateway, a small shop and traffic, all on loopback, and counts what\n" +
			"is passed, limited, shed and routed. It needs nothing installed, picks other ports\n" +
			"if its own are taken, and leaves nothing behind.\n\n" +
			"With --gateway it starts only the shop and the traffic, for gateways that you run.\n" +
			"The shop then keeps to the ports in --print-config, and $" + demoSecretVariable + ",\n" +
			"if set, is added to the end of each API key there.",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected %q; the demo takes only flags, as in `%s --for 5s`", args[0], cmd.CommandPath())
			}
			return nil
		},
	}
	var length demoLength
	cmd.Flags().Var(&length, "for", "end after this long, such as 5s or 2m (default: at Ctrl-C)")
	printConfig := cmd.Flags().Bool("print-config", false, "print the demo's settings file, and start nothing")
	elsewhere := demo.Elsewhere{Secret: os.Getenv(demoSecretVariable)}
	cmd.Flags().StringArrayVar(&elsewhere.Gateways, "gateway", nil, "start no gateway, and send the traffic to this `URL`; repeat it for several")
	cmd.Flags().StringVar(&elsewhere.ShopHost, "shop-host", "127.0.0.1", "with --gateway, the `IP` address that the shop listens on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("shop-host") && len(elsewhere.Gateways) == 0 {
			return errors.New("--shop-host needs --gateway; with its own gateway, the demo stays on loopback")
		}
		if *printConfig {
			_, err := io.WriteString(cmd.OutOrStdout(), demo.Settings)
			return err
		}
		ctx, stop := untilStopped()
		defer stop()
		if len(elsewhere.Gateways) > 0 {
			return elsewhere.Play(ctx, cmd.OutOrStdout(), time.Duration(length))
		}
		return runDemo(ctx, cmd.OutOrStdout(), time.Duration(length))
	}
	return cmd
}

func runDemo(ctx context.Context, out io.Writer, length time.Duration) (err error) {
	d, err := demo.Open()
	if err != nil {
		return fmt.Errorf("starting the demo: %w", err)
	}
	defer func() { err = errors.Join(err, d.Close()) }()

	var n *node
	if err := d.StartGateway(func(file string) (err error) {
		// The mistakes in an edit show at any level.
		n, err = startNode(file, slog.LevelError)
		return err
	}); err != nil {
		return err
	}

	// The gateway stops after the traffic, or the last requests would count as failed.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	playing, stopPlaying := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer stopPlaying()
		served <- n.serve(serving)
	}()
	token, err := n.data.AdminToken()
	if err == nil {
		err = d.Play(playing, n, token, out, length)
	}
	stopServing()
	return errors.Join(err, <-served)
}

// demoLength is the value of --for. It is zero only if the flag is left out.
type demoLength time.Duration

func (l *demoLength) Set(text string) error {
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return errors.New("give a time above zero with its unit, such as 5s or 2m")
	}
	*l = demoLength(length)
	return nil
}

func (l *demoLength) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (*demoLength) Type() string { return "DURATION" }
