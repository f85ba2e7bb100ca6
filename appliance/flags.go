package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/manifests"
)

// optional defines a flag whose field stays nil unless the flag is given. define is a method of cmd.Flags(), such as
// StringVar. byDefault is only for the help, since the use case applies its own default.
func optional[T any](
	cmd *cobra.Command, define func(*T, string, T, string), field **T, name string, byDefault T, usage string,
) {
	value := new(T)
	define(value, name, byDefault, usage)
	watch(cmd, name, func(string) { *field = value })
}

// optionalString is optional for the most common kind of flag.
func optionalString(cmd *cobra.Command, field **string, name, byDefault, usage string) {
	optional(cmd, cmd.Flags().StringVar, field, name, byDefault, usage)
}

// durationVar is pflag's DurationVar, and reads what a suite does, such as 3d.
func durationVar(cmd *cobra.Command) func(*time.Duration, string, time.Duration, string) {
	return func(value *time.Duration, name string, byDefault time.Duration, usage string) {
		cmd.Flags().TextVar((*manifests.Duration)(value), name, manifests.Duration(byDefault), usage)
	}
}

// watch calls given with a flag's value whenever the flag is set.
func watch(cmd *cobra.Command, name string, given func(value string)) {
	flag := cmd.Flag(name)
	flag.Value = watched{flag.Value, given}
}

type watched struct {
	pflag.Value
	given func(value string)
}

func (w watched) Set(value string) error {
	if err := w.Value.Set(value); err != nil {
		return err
	}
	w.given(w.String())
	return nil
}

func addPubkeyFlag(cmd *cobra.Command, field **string) {
	optionalString(cmd, field, "pubkey", "", "trust only the public key in this `file`")
}

func addKeyFlag(cmd *cobra.Command, field *string) {
	cmd.Flags().StringVar(field, "key", "", "sign with the key of this `name`, or in this file")
}

func addOfflineFlag(cmd *cobra.Command, field *bool) {
	cmd.Flags().BoolVar(field, "offline", false, "forbid fetching anything from a network")
}

// addSourceFlags adds all the flags that say where images come from, and for what host.
func addSourceFlags(cmd *cobra.Command, s *app.Sources) {
	addLockFlag(cmd, s)
	addRegistryFlags(cmd, s)
	addPlatformFlag(cmd, s)
	cmd.Flags().StringVar(&s.Driver, "driver", "",
		"choose images for the NVIDIA driver of this `version`, not those that run on the oldest")
}

func addLockFlag(cmd *cobra.Command, s *app.Sources) {
	usage := "the `file` that pins images, in place of " + images.LockFile + " among the settings"
	cmd.Flags().Func("lock", usage, func(path string) error {
		// An empty value, as from a script's unset variable, must not mean the usual pins.
		if path == "" {
			return errors.New("name the lock's file")
		}
		s.Lock = path
		return nil
	})
}

func addRegistryFlags(cmd *cobra.Command, s *app.Sources) {
	optionalString(cmd, &s.Registry, "registry", "",
		"pull from this `mirror`, HOST[:PORT][/FOLDER], in place of each image's own registry")
	optionalString(cmd, &s.CA, "ca", "", "also trust the CA in this certificate `file`")
}

func addPlatformFlag(cmd *cobra.Command, s *app.Sources) {
	cmd.Flags().StringVar(&s.Platform, "platform", "",
		"for this `platform`, linux/amd64 or linux/arm64, in place of this host's")
}

func addKitPubkeyFlag(cmd *cobra.Command, kit *app.KitChoice) {
	optionalString(cmd, &kit.Pubkey, "pubkey", "", "refuse a kit that the public key in this `file` did not sign")
}

func addLimitFlags(cmd *cobra.Command, l *app.Limits) {
	optionalString(cmd, &l.Baseline, "baseline", "", "hold every speed to that in this golden `bundle`")
	optionalString(cmd, &l.Share, "baseline-share", app.DefaultBaselineShare,
		"the `share` of the baseline below which a speed fails")
	optionalString(cmd, &l.Warn, "baseline-warn", "", "the `share` of the baseline below which a speed is a warning")
	optional(cmd, cmd.Flags().IntVar, &l.Retries, "retries", 1,
		"how often a step that only missed a speed limit runs again, unless the suite says")
}

// addOrderFlags adds the flags for what a customer brings to an audit.
func addOrderFlags(cmd *cobra.Command, order *app.Order) {
	addPubkeyFlag(cmd, &order.Pubkey)
	optionalString(cmd, &order.Challenge, "challenge", "",
		"your own copy of the challenge `file` that the bundle must answer")
	addAmendmentFlag(cmd, &order.Amendments)
	optionalString(cmd, &order.Suite, "suite", "", "grade by the limits of this built-in suite's `name`, or file")
}
