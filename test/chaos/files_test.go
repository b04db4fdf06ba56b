package chaos

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"
)

const diskBytes = 4 << 20

// disk is a node's data_dir. It is a small tmpfs if one may be mounted. If not, a limit on the size of the process's
// files stands in for a full disk.
type disk struct {
	path    string
	mounted bool
}

func (r *run) newDisk(folder string) *disk {
	path := filepath.Join(folder, "data")
	r.must(os.Mkdir(path, 0o700))
	if !*mayMount || exec.Command("mount", "-t", "tmpfs", "-o", fmt.Sprint("size=", diskBytes), "tmpfs", path).Run() != nil {
		r.say("no tmpfs is mounted, so a limit on the size of files stands in for a full disk")
		return &disk{path: path}
	}
	// It is detached at once and reached by a descriptor, so that no mount is left however the run ends.
	root, err := os.Open(path)
	r.must(errors.Join(err, exec.Command("umount", "--lazy", path).Run()))
	r.t.Cleanup(func() { _ = root.Close() })
	return &disk{path: fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), root.Fd()), mounted: true}
}

func (d *disk) fill(pid int) error {
	if !d.mounted {
		return limitFileSize(pid, "0")
	}
	ballast, err := os.OpenFile(filepath.Join(d.path, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer ballast.Close()
	_, err = ballast.Write(make([]byte, diskBytes))
	return unless(errors.Is(err, syscall.ENOSPC), "filling the disk: %v", err)
}

func (d *disk) free(pid int) error {
	if !d.mounted {
		return limitFileSize(pid, "unlimited")
	}
	return os.Remove(filepath.Join(d.path, "ballast"))
}

func limitFileSize(pid int, limit string) error {
	output, err := exec.Command("prlimit", "--pid", fmt.Sprint(pid), "--fsize="+limit+":").CombinedOutput()
	return unless(err == nil, "prlimit: %v %s", err, output)
}

// logReader is the far end of a named pipe that is a node's access log.
type logReader struct {
	path    string
	blocked atomic.Bool
	reads   atomic.Int64
}

func (r *run) newLogReader(folder string) *logReader {
	l := &logReader{path: filepath.Join(folder, "access.log")}
	r.must(syscall.Mkfifo(l.path, 0o600))
	pipe, err := os.OpenFile(l.path, os.O_RDWR, 0) // as a writer too, it sees no end when the node reopens it
	r.must(err)
	r.t.Cleanup(func() { _ = pipe.Close() })
	go func() {
		for buffer := make([]byte, 64<<10); pause(r.t.Context(), 5*time.Millisecond); {
			if l.blocked.Load() {
				continue
			}
			if _, err := pipe.Read(buffer); err == nil {
				l.reads.Add(1)
			}
		}
	}()
	return l
}
