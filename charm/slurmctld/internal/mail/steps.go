package mail

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
)

const script = "#!/bin/sh\n# Written by Muster.\nexec " + service.Program + ` mail "$@"` + "\n"

// SetServer installs the mailer, or deletes its settings if Server is the zero value.
type SetServer struct{ Server Server }

func (s SetServer) Describe() step.Description {
	if s.Server == (Server{}) {
		return step.Routine("keep no mail server's settings", "smtp is not related")
	}
	return step.Routine("send mail through "+s.Server.Host, "the smtp relation names it")
}

func (s SetServer) Do(ctx context.Context, env *step.Env) error {
	if s.Server == (Server{}) {
		_, err := env.Host.RemoveFile(service.MailServerPath)
		return err
	}
	stamped := []byte(script + daemon.ProgramStamp(env.Unit) + "\n")
	current, _ := env.Host.ReadFile(conffile.MailProgram)
	if !bytes.Equal(current, stamped) || !machine.Exists(env.Host, service.Program) {
		if err := service.WriteProgram(env); err != nil {
			return err
		}
	}
	owner, err := machine.SlurmUser(ctx, env.Host)
	if err != nil {
		return err
	}
	if _, err := env.Host.WriteFile(host.File{Path: conffile.MailProgram, Data: stamped, Mode: 0o755}); err != nil {
		return err
	}
	encoded, _ := json.Marshal(s.Server)
	_, err = env.Host.WriteFile(host.File{Path: service.MailServerPath, Data: encoded, Mode: 0o600, Owner: &owner})
	return err
}
