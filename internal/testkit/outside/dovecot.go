package outside

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

const (
	// MailPassword is that of every account.
	MailPassword = `made-up "pass\word"`
	// SentFolder has the role \Sent.
	SentFolder = "Envoyés"
)

const dovecotConfig = `base_dir = {dir}/run
state_dir = {dir}/state
import_environment = LD_LIBRARY_PATH
log_path = /dev/stderr
listen = 127.0.0.1
protocols = imap
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl_cert = <{dir}/tls.pem
ssl_key = <{dir}/tls.pem
auth_failure_delay = 0
mail_location = maildir:{dir}/mail/%u
mail_fsync = never
passdb {
  driver = passwd-file
  args = {dir}/passwords
}
userdb {
  driver = static
  args = uid={user} gid={group} home={dir}/mail/%u
}
namespace inbox {
  inbox = yes
  mailbox {sent} {
    special_use = \Sent
    auto = create
  }
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  inet_listener imap {
    port = {plain}
  }
  inet_listener imaps {
    port = {tls}
  }
}
`

// Dovecot is an IMAP server.
type Dovecot struct {
	// Addr also offers STARTTLS. Roots trust the certificate, which is for example.com.
	Addr, TLSAddr string
	Roots         *x509.CertPool
}

// StartDovecot runs one with an empty account for each user.
func StartDovecot(tb testing.TB, users ...string) *Dovecot {
	tb.Helper()
	packages := unpacked(tb, "dovecot")
	// Dovecot serves no mail as root, and another user could not enter tb.TempDir, or the packages in root's home.
	dir, owner := must.Get(os.MkdirTemp("", "readback-test-dovecot-")), must.Get(user.Current())
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	asRoot := owner.Uid == "0"
	if asRoot {
		owner = must.Get(user.Lookup("nobody"))
		must.OK(tb, exec.CommandContext(tb.Context(), "cp", "-a", string(packages), dir).Run())
		packages = debian(filepath.Join(dir, filepath.Base(string(packages))))
	}
	addresses := cluster.FreeAddresses(tb, 2)
	d := &Dovecot{Addr: addresses[0], TLSAddr: addresses[1], Roots: x509.NewCertPool()}
	lender := httptest.NewTLSServer(nil) // of its certificate
	lender.Close()
	d.Roots.AddCert(lender.Certificate())
	port := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	for name, text := range map[string]string{
		"tls.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})) +
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey))})),
		"passwords": strings.Join(append(users, ""), ":{PLAIN}"+MailPassword+"\n"),
		"dovecot.conf": strings.NewReplacer("{dir}", dir, "{user}", owner.Username, "{group}", must.Get(user.LookupGroupId(owner.Gid)).Name,
			"{sent}", SentFolder, "{plain}", port(d.Addr), "{tls}", port(d.TLSAddr)).Replace(dovecotConfig),
	} {
		must.OK(tb, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) //nolint:gosec // Only its owner may enter the folder.
	}
	// Left to itself, dovecot would look for doveconf in /usr/bin.
	config := filepath.Join(dir, "dovecot.conf")
	cmd := packages.command(tb, dir, "usr/bin/doveconf", "-f", "service=master", "-c", config, "-m", "master", "-e", packages.path("usr/sbin/dovecot"), "-F", "-c", config)
	// It finds its modules only under /usr/lib, so bubblewrap shows it one that has them.
	view := []string{"bwrap", "--dev-bind", "/", "/", "--tmpfs", "/usr/lib"}
	for _, entry := range must.Get(filepath.Glob("/usr/lib/*")) {
		view = append(view, "--ro-bind-try", entry, entry)
	}
	cmd.Path, cmd.Args = program(tb, "bwrap"), slices.Concat(view, []string{"--ro-bind", packages.path("usr/lib/dovecot"), "/usr/lib/dovecot"}, cmd.Args)
	if cmd.Env = append(cmd.Env, "DOVECONF_ENV=1"); asRoot {
		uid, gid := must.Get(strconv.Atoi(owner.Uid)), must.Get(strconv.Atoi(owner.Gid))
		must.OK(tb, os.Chown(dir, uid, gid))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	serve(tb, cmd, addresses...)
	return d
}

// Account is a user's own mail program.
type Account struct {
	*imapclient.Client
	tb testing.TB
}

// SignIn opens an account until the test ends.
func (d *Dovecot) SignIn(tb testing.TB, name string) Account {
	tb.Helper()
	client := must.Get(imapclient.DialInsecure(d.Addr, nil))
	tb.Cleanup(func() { _ = client.Close() })
	must.OK(tb, client.Login(name, MailPassword).Wait())
	return Account{client, tb}
}

// Put files a message, whose lines may end in \n, as received at that time.
func (a Account) Put(folder string, at time.Time, message string, flags ...imap.Flag) {
	a.tb.Helper()
	message = strings.ReplaceAll(message, "\n", "\r\n")
	put := a.Append(folder, int64(len(message)), &imap.AppendOptions{Time: at, Flags: flags})
	must.Get(fmt.Fprint(put, message))
	must.OK(a.tb, put.Close())
	must.Get(put.Wait())
}
