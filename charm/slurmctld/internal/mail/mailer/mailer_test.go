package mailer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	netmail "net/mail"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/lib/host"
)

var server = mail.Server{Domain: "example.org", From: "slurm@example.org", FromName: `The "big" one`}

func TestJobsNameAddsNoHeaderAndNoRecipient(t *testing.T) {
	const name = "é\r\nBcc: eve@example.com\n\n.\nRCPT TO:<eve@example.com>"
	message, err := compose(server, "Slurm Job_id=1 Name="+name+" Ended", "alice, bob@example.net", func(string) string { return name })
	require.NoError(t, err)
	recipients, err := message.GetRecipients()
	require.NoError(t, err)
	assert.Equal(t, []string{"<alice@example.org>", "<bob@example.net>"}, recipients)

	var text bytes.Buffer
	_, err = message.WriteTo(&text)
	require.NoError(t, err)
	parsed, err := netmail.ReadMessage(&text)
	require.NoError(t, err)
	assert.ElementsMatch(t, strings.Fields("Auto-Submitted Content-Transfer-Encoding Content-Type Date From Message-Id Mime-Version Subject To"), slices.Collect(maps.Keys(parsed.Header)))
	assert.Equal(t, `"The \"big\" one" <slurm@example.org>`, parsed.Header.Get("From"))
}

func TestBadRecipientsAreRefused(t *testing.T) {
	for recipients, want := range map[string]string{
		"a@example.org\r\nBcc: eve@example.com": "cannot address the mail", "-oQ/tmp x": "cannot address the mail", strings.Repeat("a,", 21): "over the limit of 20",
	} {
		_, err := compose(server, "subject", recipients, os.Getenv)
		assert.ErrorContains(t, err, want)
	}
}

func TestPasswordIsNeverSentWithoutTLS(t *testing.T) {
	for _, security := range []string{"starttls", "none"} {
		heard, err := sendTo(t, security, "250 AUTH PLAIN")
		assert.ErrorContains(t, err, "does not support STARTTLS", security)
		assert.NotContains(t, heard, "AUTH", security)

		heard, err = sendTo(t, security, "250-STARTTLS\r\n250 AUTH PLAIN")
		assert.Error(t, err, security)
		assert.Contains(t, heard, "STARTTLS", security)
		assert.NotContains(t, heard, "AUTH", security)
	}
}

// sendTo sends a mail, with a password, to a server that has these extensions and does nothing but list them.
func sendTo(t *testing.T, security, extensions string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	heard := make(chan string)
	go func() {
		var said string
		defer func() { heard <- said }()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(conn, "220 ready\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			said += lines.Text() + "\n"
			fmt.Fprint(conn, "250-hello\r\n"+extensions+"\r\n")
			_ = conn.SetReadDeadline(time.Now().Add(time.Second))
		}
		conn.Close()
	}()
	h := host.Host{FS: afero.NewMemMapFs()}
	port := int(netip.MustParseAddrPort(listener.Addr().String()).Port())
	secured := mail.Server{Host: "127.0.0.1", Port: port, Security: security, User: "u", Password: "p", Domain: server.Domain, From: server.From}
	encoded, _ := json.Marshal(secured)
	require.NoError(t, afero.WriteFile(h.FS, service.MailServerPath, encoded, 0o600))
	err = Send(t.Context(), h, []string{"-s", "subject", "alice"}, os.Getenv)
	return <-heard, err
}
