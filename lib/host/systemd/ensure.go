package systemd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

// ErrMasked means that an operator has masked the service, which is never undone.
var ErrMasked = errors.New("it is masked")

// Spec is how a daemon should run. systemd always starts it again when it exits, without limit, so
// daemons that need each other can come up in any order.
type Spec struct {
	// Description is set for a service that no package brings. It then gets a unit file of its own.
	Description string
	// Command, if set, is the ExecStart: see [Command]. A change restarts the daemon.
	Command string
	// Settings are more lines for the [Service] section, such as "User=www". A change restarts a service that has a
	// Description. A service from a package takes the change at its next start.
	Settings []string
	// Before names the units, such as "nginx.service", that start after this service at boot, and stop before it.
	Before []string
	// Unconditional drops the package's ConditionPathExists.
	Unconditional bool
	// A change to one of the Restart files restarts the daemon; one to the Reload files reloads it.
	Restart, Reload []host.File
	// ReloadBy, if set, takes the place of [Service.Reload].
	ReloadBy func(context.Context, Service) error
}

// Command quotes a program's path and its arguments for [Spec.Command], so that each stays one word whatever it holds.
func Command(argv ...string) string {
	words := make([]string, len(argv))
	// systemd's quoting is not a shell's: it has C's escapes, and expands % and $ even inside quotes.
	literal := strings.NewReplacer("%", "%%", "$", "$$")
	for i, word := range argv {
		words[i] = strconv.Quote(literal.Replace(word))
	}
	return strings.Join(words, " ")
}

// applied holds digests of what systemd and the daemon have loaded. Each is cleared before its
// files change, and set after the restart or reload. If the pass is killed in between, the next pass restarts or reloads.
type applied struct {
	DropIn  string `json:"drop-in"`
	Restart string `json:"restart"`
	Reload  string `json:"reload"`
}

// Ensure writes the files, enables and starts the daemon, and restarts or reloads it if it must.
// After it succeeds, the daemon has loaded the files or will as it starts.
// With nothing to do it runs one query and writes nothing.
func (s Service) Ensure(ctx context.Context, spec Spec) (State, error) {
	if strings.ContainsAny(s.Name+spec.Description+spec.Command+strings.Join(slices.Concat(spec.Settings, spec.Before), ""), "\r\n") {
		return State{}, fmt.Errorf("cannot set up %q: a setting has a line break", s.Name)
	}
	// The drop-in comes last, since it marks the service as set up.
	units := []host.File{{Path: s.DropInPath(), Data: spec.dropIn()}}
	restartFor := spec.Command
	if spec.Description != "" {
		units = slices.Insert(units, 0, host.File{Path: s.unitPath(), Data: spec.unit()})
		restartFor = string(spec.dropIn())
	}
	want := applied{DropIn: digest("", units...), Restart: digest(restartFor, spec.Restart...), Reload: digest("", spec.Reload...)}
	have, err := s.record().Load(s.Host)
	if err != nil {
		return State{}, err
	}
	upToDate := have == want
	if !upToDate {
		have = applied{DropIn: kept(have.DropIn, want.DropIn), Restart: kept(have.Restart, want.Restart), Reload: kept(have.Reload, want.Reload)}
		if err := s.record().Save(s.Host, have); err != nil {
			return State{}, err
		}
	}
	for _, file := range slices.Concat(spec.Restart, spec.Reload) {
		if _, err := s.Host.WriteFile(file); err != nil {
			return State{}, err
		}
	}
	for _, file := range units {
		rewritten, err := s.Host.WriteFile(file)
		if err != nil {
			return State{}, err
		}
		if rewritten {
			have.DropIn = ""
		}
	}
	if have.DropIn == "" {
		if _, err := s.systemctl(ctx, "daemon-reload"); err != nil {
			return State{}, fmt.Errorf("cannot load the settings of %s: %w", s.Name, err)
		}
	}
	have.DropIn = want.DropIn
	state, err := s.run(ctx, spec, have.Restart == "", have.Reload == "")
	if upToDate {
		return state, err
	}
	if err != nil {
		return state, errors.Join(err, s.record().Save(s.Host, have))
	}
	return state, s.record().Save(s.Host, want)
}

// Restrain keeps systemd from starting the daemon until Ensure has set it up. A package enables its
// service, so a reboot would start it with no configuration.
func (s Service) Restrain() error {
	if s.Managed() {
		return nil
	}
	text := "# Written by Muster, so that the daemon does not start before it is configured.\n[Unit]\nConditionPathExists=" + s.DropInPath() + "\n"
	_, err := s.Host.WriteFile(host.File{Path: s.restraintPath(), Data: []byte(text)})
	return err
}

// Managed reports whether Ensure has set the service up, and Remove has not undone that.
func (s Service) Managed() bool {
	_, err := s.Host.FS.Stat(s.DropInPath())
	return err == nil
}

// Remove stops the daemon and takes away what Ensure gave systemd.
func (s Service) Remove(ctx context.Context) error {
	if !s.Managed() {
		return nil
	}
	if err := s.Stop(ctx); err != nil {
		return err
	}
	files := []string{s.record().Path, s.restraintPath(), s.DropInPath()}
	if unit, _ := s.Host.ReadFile(s.unitPath()); bytes.HasSuffix(unit, []byte(ownUnitEnd)) {
		files = slices.Insert(files, 0, s.unitPath())
	}
	for _, path := range files {
		if _, err := s.Host.RemoveFile(path); err != nil {
			return err
		}
	}
	return nil
}

func (s Service) run(ctx context.Context, spec Spec, restart, reload bool) (State, error) {
	state, err := s.State(ctx)
	if err != nil {
		return state, err
	}
	if state.Masked {
		return state, fmt.Errorf("cannot run %s: %w; run `systemctl unmask %[1]s`", s.Name, ErrMasked)
	}
	if !state.Enabled {
		if err := s.do(ctx, "enable"); err != nil {
			return state, err
		}
	}
	switch {
	// A daemon that is still starting may have read the old files, and cannot be reloaded.
	case restart, state.Stopped(), reload && !state.Running():
		err = s.Restart(ctx)
	case reload && spec.ReloadBy != nil:
		err = spec.ReloadBy(ctx, s)
	case reload:
		err = s.Reload(ctx)
	default:
		return state, nil
	}
	if err != nil {
		return state, err
	}
	return s.State(ctx)
}

func (s Service) record() stored.File[applied] {
	return stored.File[applied]{Path: paths.RecordDir + "/service-" + s.Name + ".json", Version: 1}
}

// DropInPath returns the file in which [Service.Ensure] writes the command and the settings.
func (s Service) DropInPath() string {
	return paths.SystemdDir + "/" + s.Name + ".service.d/50-muster.conf"
}

func (s Service) restraintPath() string {
	return paths.SystemdDir + "/" + s.Name + ".service.d/40-muster-wait.conf"
}

func (s Service) unitPath() string { return paths.SystemdDir + "/" + s.Name + ".service" }

const ownUnitEnd = "# Written by Muster; the rest is in the drop-in.\n"

func (spec Spec) unit() []byte {
	return []byte("[Unit]\nDescription=" + spec.Description + "\nWants=network-online.target\nAfter=network-online.target\n\n" +
		"[Install]\nWantedBy=multi-user.target\n" + ownUnitEnd)
}

func (spec Spec) dropIn() []byte {
	lines := []string{"# Written by Muster; changes are lost.", "[Unit]", "StartLimitIntervalSec=0", "", "[Service]", "Restart=always", "RestartSec=3"}
	if spec.Unconditional {
		lines = slices.Insert(lines, 2, "ConditionPathExists=")
	}
	if len(spec.Before) > 0 {
		lines = slices.Insert(lines, 2, "Before="+strings.Join(spec.Before, " "))
	}
	if spec.Command != "" {
		lines = append(lines, "ExecStart=", "ExecStart="+spec.Command)
	}
	lines = append(lines, spec.Settings...)
	return []byte(strings.Join(lines, "\n") + "\n")
}

func digest(text string, files ...host.File) string {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%q", text)
	for _, file := range files {
		_, _ = fmt.Fprintf(sum, "%q%x", file.Path, sha256.Sum256(file.Data))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// kept returns the digest if it is still wanted, and otherwise clears it.
func kept(have, want string) string {
	if have == want {
		return have
	}
	return ""
}
