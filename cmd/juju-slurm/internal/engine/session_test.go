package engine_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
)

func TestAShellReadsAQuotedTextAsOneWord(t *testing.T) {
	for _, text := range []string{"", "c-[2-3]", "#note", "~", "a=~/b;c", "PATH+=/a:~/b", "a=~ b", "a;b", "$HOME", "{a,b}", "it's two\nlines", `back\slash`} {
		out, err := exec.CommandContext(t.Context(), "bash", "-c", "printf '<%s>' "+engine.Quote(text)+" end").Output()
		require.NoError(t, err, text)
		assert.Equal(t, "<"+text+"><end>", string(out))
	}
}
