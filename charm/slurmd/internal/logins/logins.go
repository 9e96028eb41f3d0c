// Package logins has sshd admit a user only while they have a job on the node, through pam_slurm_adopt.
package logins

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	pamDir   = "/etc/pam.d/"
	sshdPath = pamDir + "sshd"
)

// Options holds ssh-access and ssh-admin-groups.
type Options struct {
	// RequireJob is set if a user needs a job on the node to log in.
	RequireJob  bool
	AdminGroups []string
}

// Ensure brings sshd's PAM settings in line with the options.
func Ensure(ctx context.Context, unit *juju.Unit, node string, options Options) error {
	if !options.RequireJob {
		return AllowAny(unit.Host())
	}
	// Users stay out even if the module cannot be installed.
	installErr := packages.EnsureAdoption(ctx, unit.HostWithProxy())
	pamErr := requireJob(unit.Host(), node, options.AdminGroups)
	return errors.Join(installErr, pamErr)
}

func requireJob(h host.Host, node string, adminGroups []string) error {
	sshd, err := h.ReadFile(sshdPath)
	if err != nil {
		return fmt.Errorf("ssh-access: cannot read sshd's PAM settings: %w", err)
	}
	session, _ := h.ReadFile(pamDir + "common-session")
	// A stack that is named and missing locks everyone out, so sshd's own file comes last.
	for _, file := range []host.File{
		{Path: pamDir + accountStack, Data: []byte(accountRules(node, adminGroups))},
		{Path: pamDir + sessionStack, Data: []byte(sessionRules(string(session)))},
		{Path: sshdPath, Data: []byte(withStacks(string(sshd)))},
	} {
		if _, err := h.WriteFile(file); err != nil {
			return err
		}
	}
	return nil
}

// AllowAny gives sshd back the site's own PAM settings.
func AllowAny(h host.Host) error {
	if !machine.Exists(h, pamDir+accountStack) {
		return nil
	}
	sshd, err := h.ReadFile(sshdPath)
	if err != nil {
		return err
	}
	if _, err := h.WriteFile(host.File{Path: sshdPath, Data: []byte(withoutStacks(string(sshd)))}); err != nil {
		return err
	}
	// The account stack goes last, since its file shows that there is something to undo.
	for _, stack := range []string{sessionStack, accountStack} {
		if _, err := h.RemoveFile(pamDir + stack); err != nil {
			return err
		}
	}
	return nil
}
