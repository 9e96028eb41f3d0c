//go:build lab

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestRESTAndMail(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	other := s.AddMachines(lab.Bare, 1)[0]
	bystander := s.Submit("--no-requeue", "--mem=10")
	bystander.WaitRunning()
	s.Deploy(suite.Charm(t, "slurmrestd"), "slurmrestd", nil, other)
	s.Integrate(labtest.ControllerApp, "slurmrestd")
	s.WaitUnit("slurmrestd/0", "active", "serving https://"+other.Address+":6820")
	const trusted = "/tmp/slurm-ca.pem"
	s.Controller.WriteFile(trusted, s.Juju("exec", "--unit", "slurmrestd/0", "--", "cat", "/etc/muster/rest/ca.pem"), 0o644)
	base := "https://" + other.Address + ":6820"

	newToken := func(options ...string) string {
		return strings.TrimPrefix(strings.TrimSpace(s.Controller.RunAsUser(append([]string{"scontrol", "token"}, options...)...)), "SLURM_JWT=")
	}
	version := regexp.MustCompile(`v0\.0\.\d+`).FindAllString(other.Run("sh", "-c", "ls /usr/lib/*/slurm-wlm/data_parser_*.so | tr _ ."), -1)
	require.NotEmpty(t, version)
	submit := func(token string) (id string, err error) {
		request := `{"job": {"script": "#!/bin/sh\nwhoami", "current_working_directory": "` + lab.Home + `", "environment": ["PATH=/usr/bin"], "standard_output": "rest-%j.out"}}`
		out, err := s.Controller.Try("curl", "-sS", "--fail-with-body", "--cacert", trusted, "-H", "X-SLURM-USER-TOKEN: "+token, "--json", request,
			base+"/slurm/"+version[len(version)-1]+"/job/submit")
		var answer struct {
			ID int `json:"job_id"`
		}
		err = cmp.Or(err, json.Unmarshal([]byte(out), &answer))
		return fmt.Sprint(answer.ID), err
	}
	waitRefused := func(what, token string) {
		s.Eventually(what+" is refused", func() error {
			_, err := submit(token)
			return labtest.Expect(err != nil && strings.Contains(err.Error(), "returned error"), "it gives %v", err)
		})
	}

	s.scene("only a valid token submits a job", func() {
		token := newToken()
		id, err := submit(token)
		require.NoError(t, err)
		bystander.FinishUndisturbed()
		s.Eventually("the job has run as its user", func() error {
			_, err := s.Controller.Try("grep", "-qx", lab.User, lab.Home+"/rest-"+id+".out")
			return err
		})
		assert.Equal(t, "muster-rest\n", other.Run("sh", "-c", "stat -c %U /proc/$(systemctl show -P MainPID slurmrestd)"))
		_, err = submit("")
		require.ErrorContains(t, err, "401")
		waitRefused("an expired token", newToken("lifespan=1"))

		s.Run(ctl, "rotate-jwt-key", nil)
		waitRefused("a token from before the rotation", token)
		s.settle()
		_, err = submit(newToken())
		require.NoError(t, err)
	})

	s.scene("nobody reaches plain HTTP, or gets a token for ever", func() {
		_, err := s.Controller.Try("curl", "-sS", "--fail", "http://"+other.Address+":6820/openapi/v3")
		require.ErrorContains(t, err, "400")
		_, err = s.Controller.Try("curl", "-sS", base+"/openapi/v3")
		require.ErrorContains(t, err, "certificate")
		assert.NotContains(t, other.Run("ss", "--no-header", "--tcp", "--listening", "--processes"), "slurmrestd")
		for _, path := range []string{"/run/muster-rest/slurmrestd.socket", "/etc/muster/rest/server.pem"} {
			other.Run("test", "-r", path)
			_, err = other.Try("runuser", "-u", "ubuntu", "--", "test", "-r", path)
			require.Error(t, err, path)
		}
		var described struct{ Paths map[string]json.RawMessage }
		text := s.Controller.Run("curl", "-sS", "--cacert", trusted, "-H", "X-SLURM-USER-TOKEN: "+newToken("lifespan=86400"), base+"/openapi/v3")
		require.NoError(t, json.Unmarshal([]byte(text), &described), "a long answer arrives whole")
		assert.NotEmpty(t, described.Paths)
		_, err = s.Controller.TryAsUser("scontrol", "token", "lifespan=infinite")
		require.ErrorContains(t, err, "time limit")
	})

	s.scene("tls=false serves plain HTTP, and a new relation revives no token", func() {
		token := newToken()
		s.Configure("slurmrestd", labtest.Config{"tls": "false"})
		base = "http://" + other.Address + ":6820"
		s.WaitUnit("slurmrestd/0", "active", "serving "+base)
		_, err := submit(token)
		require.NoError(t, err)

		s.Configure("slurmrestd", labtest.Config{"tls": "true"})
		base = "https://" + other.Address + ":6820"
		s.WaitUnit("slurmrestd/0", "active", "serving "+base)
		s.RemoveRelation(labtest.ControllerApp, "slurmrestd")
		s.WaitUnit("slurmrestd/0", "blocked", "needs a relation")
		s.Integrate(labtest.ControllerApp, "slurmrestd")
		s.WaitUnit("slurmrestd/0", "active", "serving "+base)
		s.settle()
		_, err = submit(newToken())
		require.NoError(t, err)
		_, err = submit(token)
		require.ErrorContains(t, err, "returned error")
	})

	s.scene("a job's mail is delivered, and its name adds nothing to it", func() {
		other.Run("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-y", "--no-install-recommends", "install", "opensmtpd")
		other.WriteFile("/etc/smtpd.conf", "listen on "+other.Address+"\naction deliver mbox\nmatch from any for domain example.org action deliver\n", 0o644)
		other.Run("systemctl", "restart", "opensmtpd")
		s.Deploy(shellCharm(t, "relay", map[string]string{
			"metadata.yaml": "{name: relay, summary: Stands in, description: Stands in., provides: {smtp: {interface: smtp}}}",
			"dispatch": "#!/bin/sh -e\nfor id in $(relation-ids smtp); do relation-set -r $id --app host=" + other.Address +
				" port=25 auth_type=none transport_security=none skip_ssl_verify=False domain=example.org; done\n",
		}), "relay", nil, other)
		s.Integrate(labtest.ControllerApp, "relay")
		s.waitSetting("MailProg", "muster-mail")
		s.Controller.RunAsUser("sbatch", "--mail-type=END", "--job-name=sums\nBcc: ubuntu@example.org", "--wrap", "true")
		var text string
		s.Eventually("the mail has come", func() (err error) {
			text, err = other.Try("cat", "/var/mail/"+lab.User)
			return cmp.Or(err, labtest.Expect(strings.Contains(text, "COMPLETED"), "it is %q", text))
		})
		t.Log(text)
		assert.Contains(t, text, "\nFrom: \"Slurm\" <slurm@example.org>\n")
		assert.Regexp(t, `\nSubject: Slurm Job_id=\d+ Name=sums Bcc:`, text)
		assert.NotContains(t, text, "\nBcc:")
		assert.Equal(t, lab.User+"\n", other.Run("find", "/var/mail", "-type", "f", "-size", "+0", "-printf", "%f\n"))
	})
}
