package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

// natsServerMain is nats-server, but that it prints its two addresses and ends with its input.
func natsServerMain() {
	options, err := natsserver.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ExitOnError), os.Args[1:], nil, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	ns, err := natsserver.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	if ns.Start(); !ns.ReadyForConnections(servertest.Patience) {
		log.Fatal("NATS did not start")
	}
	fmt.Println(ns.Addr(), ns.MonitorAddr())
	_, _ = os.Stdin.Read(make([]byte, 1))
	ns.Shutdown()
}

type composeService struct {
	Build               any
	Command, Entrypoint []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source, Target string }
}

// A composeProject is a copy of the files for Compose, in which a user would run these commands.
type composeProject string

func newComposeProject(t *testing.T) composeProject {
	t.Helper()
	if _, err := exec.LookPath("docker-compose"); err != nil {
		t.Skip("docker-compose is not on PATH; scripts/test installs it")
	}
	dir := t.TempDir()
	must.OK(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS("../../deploy")))
	for _, name := range []string{"docker-compose.yml", "Dockerfile"} {
		writeUnder(t, filepath.Join(dir, name), textOf(t, "../../"+name))
	}
	return composeProject(dir)
}

func (p composeProject) run(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = string(p), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + string(p)}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p composeProject) setUp(t *testing.T, args ...string) map[string]composeService {
	t.Helper()
	if out, err := p.run(t, "./deploy/setup", args...); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	out, err := p.run(t, "docker-compose", "config", "--format", "json")
	var config struct{ Services map[string]composeService }
	if err != nil || json.Unmarshal([]byte(out), &config) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return config.Services
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must.OK(t, err)
	return string(text)
}

func writeUnder(t *testing.T, path, text string) {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestComposeIsClosedByDefault(t *testing.T) {
	t.Parallel()
	project := newComposeProject(t)
	if out, err := project.run(t, "docker-compose", "config"); err == nil || !strings.Contains(out, "run deploy/setup first") {
		t.Errorf("with no passwords: %v: %s", err, out)
	}
	mounted, err := filepath.Glob(filepath.Join(string(project), "deploy", "*.*"))
	must.OK(t, err)
	for _, path := range mounted {
		must.OK(t, os.Chmod(path, 0o600)) // as under umask 077
	}
	plain := project.setUp(t)
	all := project.setUp(t, "--marquez")
	if _, there := plain["marquez"]; there || all["readback"].Environment["READBACK_OPENLINEAGE"] != "http://marquez:5000" || len(all) != len(plain)+3 {
		t.Errorf("Marquez is not a choice: %d services without it, and %d with it", len(plain), len(all))
	}
	password := plain["clickhouse"].Environment["CLICKHOUSE_PASSWORD"]
	if len(password) < 32 || password == all["marquez-db"].Environment["POSTGRES_PASSWORD"] || password != all["clickhouse"].Environment["CLICKHOUSE_PASSWORD"] {
		t.Error("the passwords are short or alike, or a second set-up changed them")
	}
	if info, err := os.Stat(filepath.Join(string(project), ".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf(".env is open to others: %v, %v", info, err)
	}
	for name, service := range all {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" || name == "clickhouse" {
				t.Errorf("%s is published on %q", name, port.HostIP)
			}
		}
		for _, volume := range service.Volumes {
			if info, err := os.Stat(volume.Source); volume.Type == "bind" && (err != nil || info.Mode()&0o004 == 0) {
				t.Errorf("%s cannot read %s: %v", name, volume.Source, err)
			}
		}
		if service.Build == nil && len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
	}
}

func TestComposeTakesSettingsAsWritten(t *testing.T) {
	t.Parallel()
	project := newComposeProject(t)
	writeUnder(t, filepath.Join(string(project), ".env"), "HTTP_PORT=9000")
	if got := project.setUp(t)["readback"].Environment["READBACK_PUBLIC_URL"]; got != "http://127.0.0.1:9000" {
		t.Errorf("the public URL is %q", got)
	}
	want := map[string]string{"READBACK_SECRET_PAY": `a$b #c"`, "READBACK_PUBLIC_URL": "https://rb.example", "READBACK_OPENLINEAGE": "https://ol.example"}
	text := "# A comment.\r\n"
	for name, value := range want {
		text += name + "=" + value + "\r\n"
	}
	writeUnder(t, filepath.Join(string(project), "readback.env"), text)
	got := project.setUp(t)["readback"].Environment
	for name, value := range want {
		if got[name] != strings.ReplaceAll(value, "$", "$$") { // as Compose prints it
			t.Errorf("%s is %q, want %q", name, got[name], value)
		}
	}
}

// wantImageHealthy runs the image's health check on a server.
func wantImageHealthy(t *testing.T, p *process, variables ...string) {
	t.Helper()
	check := regexp.MustCompile(`(?m)^HEALTHCHECK .* CMD (.*)`).FindStringSubmatch(textOf(t, "../../Dockerfile"))[1]
	_, address, _ := strings.Cut(p.admin.URL, "://")
	if !strings.Contains(check, "127.0.0.1:8420") {
		t.Fatalf("the health check does not name the image's port: %s", check)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(check, "127.0.0.1:8420", address, 1))
	cmd.Env = slices.Concat(variables, []string{"PATH=" + os.Getenv("PATH")})
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v: %s", check, err, out)
	}
}

// A composeHost runs services as processes. Their paths move under one folder, and their ports to free ones on loopback.
type composeHost struct {
	root  string
	moves []string
}

func newComposeHost(t *testing.T) *composeHost {
	t.Helper()
	h := &composeHost{root: t.TempDir()}
	h.move("/var/lib/", h.root+"/var/lib/")
	h.move("/etc/nats/", h.root+"/etc/nats/")
	h.move("../../var/lib/", "../../var/lib/")
	h.move("0.0.0.0:8420", "127.0.0.1:0")
	return h
}

func (h *composeHost) move(from, to string)    { h.moves = append([]string{from, to}, h.moves...) }
func (h *composeHost) here(text string) string { return strings.NewReplacer(h.moves...).Replace(text) }

func (h *composeHost) mount(t *testing.T, service composeService) {
	t.Helper()
	for _, volume := range service.Volumes {
		if path := h.root + volume.Target; volume.Type == "bind" {
			writeUnder(t, path, h.here(textOf(t, volume.Source)))
		} else {
			must.OK(t, os.MkdirAll(path, 0o700))
		}
	}
}

func (h *composeHost) command(t *testing.T, words []string) *exec.Cmd {
	t.Helper()
	words = slices.Clone(words)
	for i := range words {
		words[i] = h.here(words[i])
	}
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Stderr = t.Output()
	return cmd
}

// wantHealthy asks for the address that a health check has.
func (h *composeHost) wantHealthy(t *testing.T, check string) {
	t.Helper()
	address := regexp.MustCompile(`http://(127\.0\.0\.1:\d+)(/\w+)`).FindStringSubmatch(check)
	if address == nil || h.here(address[1]) == address[1] {
		t.Fatalf("the health check names no port of its service: %s", check)
	}
	if _, err := (client.API{URL: "http://" + h.here(address[1])}).Bytes(t.Context(), "GET", address[2], nil); err != nil {
		t.Errorf("%s: %v", check, err)
	}
}

// startClickHouse has the embedded engine play the image: with its configuration, and the user that its variables name.
func (h *composeHost) startClickHouse(t *testing.T, service composeService) {
	t.Helper()
	h.mount(t, service)
	dir := h.root + "/var/lib/clickhouse"
	must.OK(t, os.CopyFS(dir+"/server.d", os.DirFS(h.root+"/etc/clickhouse-server/config.d")))
	writeUnder(t, dir+"/users.d/user.xml", fmt.Sprintf(
		`<clickhouse><users><%[1]s replace="replace"><password>%s</password><profile>default</profile><networks><ip>127.0.0.1</ip></networks></%[1]s></users></clickhouse>`,
		service.Environment["CLICKHOUSE_USER"], service.Environment["CLICKHOUSE_PASSWORD"]))
	e, err := engine.Start(t.Context(), engine.Config{Dir: dir, Library: testkit.EngineLibrary(t), Public: true})
	must.OK(t, err)
	t.Cleanup(func() { _ = e.Close() })
	h.move("clickhouse:9000", e.Options().Addr[0])
}

func (h *composeHost) startNATS(t *testing.T, service composeService) (monitor string) {
	t.Helper()
	h.move("0.0.0.0:4222", "127.0.0.1:-1")
	h.move("127.0.0.1:8222", "127.0.0.1:-1")
	h.mount(t, service)
	cmd := h.command(t, service.Command)
	_, err := cmd.StdinPipe()
	must.OK(t, err)
	out, err := cmd.StdoutPipe()
	must.OK(t, err)
	must.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var clients string
	_, err = fmt.Fscan(bufio.NewReader(out), &clients, &monitor)
	must.OK(t, err)
	h.move("nats:4222", clients)
	h.move("127.0.0.1:8222", monitor)
	h.wantHealthy(t, strings.Join(service.Healthcheck.Test, " "))
	return monitor
}

func TestComposeAsProcesses(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	services, dockerfile := newComposeProject(t).setUp(t), textOf(t, "../../Dockerfile")
	host := newComposeHost(t)
	var input []byte
	variablesOf := func(service composeService) (variables []string) {
		for _, line := range regexp.MustCompile(`(?m)^ENV (\S+)$`).FindAllStringSubmatch(dockerfile, -1) {
			variables = append(variables, host.here(line[1]))
		}
		for name, value := range service.Environment {
			variables = append(variables, name+"="+host.here(value))
		}
		return append(variables, "PATH="+os.Getenv("PATH"))
	}
	inImage := func(service composeService, words ...string) []byte {
		t.Helper()
		cmd := host.command(t, words)
		cmd.Env, cmd.Stdin = append(environment(t, t.TempDir()), variablesOf(service)...), bytes.NewReader(input)
		out, err := cmd.Output()
		must.OK(t, err)
		return out
	}

	var p *process
	up := func() (monitor string) {
		host.mount(t, services["nats-config"])
		inImage(services["nats-config"], services["nats-config"].Entrypoint...)
		monitor = host.startNATS(t, services["nats"])
		p = startProcessWith(t, variablesOf(services["readback"]), host.root+services["readback"].Volumes[0].Target)
		wantImageHealthy(t, p)
		return monitor
	}
	host.startClickHouse(t, services["clickhouse"])
	monitor := up()

	var varz natsserver.Varz
	body, err := client.API{URL: "http://" + monitor}.Bytes(t.Context(), "GET", "/varz", nil)
	must.OK(t, err)
	must.OK(t, json.Unmarshal(body, &varz))
	if store := varz.JetStream.Config; store == nil || !store.SyncAlways || !strings.HasPrefix(store.StoreDir, host.root+"/var/lib/nats") || varz.MaxPayload != broker.MaxPayload {
		t.Errorf("NATS has %+v, and payloads of %d bytes", store, varz.MaxPayload)
	}
	if nc, err := nats.Connect(p.natsURL, nats.Timeout(servertest.Patience)); err == nil {
		nc.Close()
		t.Error("NATS admits a client with no token")
	}

	w, request := world.New(), world.NewRequest("order", 100)
	w.Put(request)
	site := httptest.NewServer(w)
	t.Cleanup(site.Close)
	_, err = p.admin.Apply(t.Context(), world.RefundContract(site.URL, 0, time.Minute))
	must.OK(t, err)
	// As `docker compose exec` would, with nothing but the container's variables to find the server by.
	secret := regexp.MustCompile(`rb_\S+`).Find(inImage(services["readback"], "readback", "tokens", "create", "agent", "--role", "agent"))
	agent := rpc.NewToken{Secret: string(secret)}
	agent.Name = "agent"
	run, err := linkTo(t, p, agent).claimOverNATS(claimOf(request))
	must.OK(t, err)
	if run, err = p.admin.Run(t.Context(), run.ID, servertest.Patience); err != nil || run.Verdict == nil || *run.Verdict != readback.Verified {
		t.Fatalf("want VERIFIED, got %+v: %v", run, err)
	}
	if listed := inImage(services["readback"], "readback", "runs"); !strings.Contains(string(listed), "VERIFIED") {
		t.Errorf("ClickHouse does not list the run:\n%s", listed)
	}
	if _, err := os.Stat(host.root + "/var/lib/readback/clickhouse"); err == nil {
		t.Error("the server started an engine of its own")
	}

	// The manual's restore: on new volumes, with ClickHouse alone, and only then the rest.
	input = inImage(services["readback"], "readback", "backup", "-")
	p.kill(t)
	host = newComposeHost(t)
	host.startClickHouse(t, services["clickhouse"])
	host.mount(t, services["readback"])
	inImage(services["readback"], "readback", "restore", "-")
	up()
	if listed := inImage(services["readback"], "readback", "runs"); !strings.Contains(string(listed), "VERIFIED") {
		t.Errorf("the restored server does not list the run:\n%s", listed)
	}
}
