package disk_test

import (
	"fmt"
	"io/fs"
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/disk"
)

func TestDiskBehavesAsMemMapFs(t *testing.T) {
	files := rapid.SampledFrom([]string{"/f", "/a/f", "/a/g", "/a//b/f", "/c/b/f"})
	folders := rapid.SampledFrom([]string{"/a", "/a/b/", "/c", "/c/b"})
	flags := rapid.SampledFrom([]int{os.O_RDONLY, os.O_WRONLY, os.O_WRONLY | os.O_CREATE | os.O_EXCL,
		os.O_RDWR | os.O_CREATE | os.O_TRUNC, os.O_WRONLY | os.O_CREATE | os.O_APPEND})
	rapid.Check(t, func(t *rapid.T) {
		want := afero.NewMemMapFs()
		got := disk.New(time.Now)
		for i := range 30 {
			file := files.Draw(t, "file")
			other := files.Draw(t, "other")
			folder := folders.Draw(t, "folder")
			flag := flags.Draw(t, "flag")
			change := rapid.SampledFrom([]func(afero.Fs) error{
				func(d afero.Fs) error {
					out, err := d.OpenFile(file, flag, 0o640)
					if err == nil {
						_, err = fmt.Fprint(out, i)
					}
					return err
				},
				func(d afero.Fs) error { return d.Rename(file, other) },
				func(d afero.Fs) error { return d.Remove(file) },
				func(d afero.Fs) error { return d.Chown(file, 1, 1) },
				func(d afero.Fs) error { return d.Mkdir(folder, 0o750) },
				func(d afero.Fs) error { return d.MkdirAll(folder, 0o700) },
				func(d afero.Fs) error { return d.RemoveAll(folder) },
				func(d afero.Fs) error { return d.Rename(folder, fmt.Sprint("/moved", i)) },
				func(d afero.Fs) error { return d.Chmod("/a/f", 0o400) },
			}).Draw(t, "change")
			require.Equal(t, change(want), change(got))
			require.Equal(t, listing(want), listing(got))
		}
	})
}

func listing(d afero.Fs) (lines []string) {
	_ = afero.Walk(d, "/", func(path string, info fs.FileInfo, err error) error {
		data, readErr := afero.ReadFile(d, path)
		lines = append(lines, fmt.Sprint(path, info.Mode(), info.Size(), string(data), err, readErr))
		return nil
	})
	return lines
}
