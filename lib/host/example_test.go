package host_test

import (
	"context"
	"fmt"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// A daemon is restarted only if its file had to change. A charm would use the host of its unit.
func Example() {
	machine := host.Host{
		FS: afero.NewMemMapFs(),
		Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
			fmt.Println(cmd.Name, cmd.Args)
			return host.Output{}, nil
		}),
	}
	configure := func(text string) error {
		changed, err := machine.WriteFile(host.File{Path: "/etc/web.conf", Data: []byte(text)})
		if changed {
			_, err = machine.Run(context.Background(), host.Command{Name: "systemctl", Args: []string{"restart", "web"}})
		}
		return err
	}
	for _, text := range []string{"port 80", "port 80", "port 8080"} {
		if err := configure(text); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// systemctl [restart web]
	// systemctl [restart web]
}

func ExampleHost_Run() {
	_, err := host.Local().Run(context.Background(), host.Command{Name: "false"})
	fmt.Println(err)
	// Output: false exited with code 1
}
