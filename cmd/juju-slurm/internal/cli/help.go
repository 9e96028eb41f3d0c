package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

const summary = "Show a Slurm cluster; remove or maintain its nodes safely"

const overviewText = `Usage: juju slurm COMMAND [options]

Summary:
%s.

Commands:
%s
It uses the login and the current model of the juju client.
Run "juju slurm COMMAND --help" for options and examples.

Exit codes:
    0    done
    1    failed, or declined
    2    bad command line
    3    --timeout ran out
    130  interrupted`

func overview() string {
	var list strings.Builder
	for _, cmd := range commands() {
		fmt.Fprintf(&list, "    %-8s %s\n", cmd.name, cmd.summary)
	}
	return fmt.Sprintf(overviewText, summary, list.String())
}

func (c command) help(flags *pflag.FlagSet) string {
	return fmt.Sprintf("Usage: %s\n\nSummary:\n%s.\n\nOptions:\n%s\nDetails:%s\n\nExamples:%s",
		strings.TrimSpace("juju slurm "+c.name+" [options] "+c.arguments), c.summary, flags.FlagUsagesWrapped(80), c.details, c.examples)
}
