package outside

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

const nginxConfig = `daemon off;
master_process off;
pid %[1]s/pid;
events {}
http {
  access_log off;
  client_body_temp_path %[1]s/body;
  proxy_temp_path %[1]s/proxy;
  fastcgi_temp_path %[1]s/fastcgi;
  scgi_temp_path %[1]s/scgi;
  uwsgi_temp_path %[1]s/uwsgi;
  proxy_cache_path %[1]s/cache keys_zone=replies:1m;
  server {
    listen %[2]s;
    location / {
      proxy_pass %[3]s;
      proxy_cache replies;
      %[4]s
    }
  }
}
`

// NginxCache puts nginx's proxy_cache in front of the origin's URL, and gives its own.
// The directives, if any, go into its one location.
func NginxCache(tb testing.TB, origin, directives string) string {
	tb.Helper()
	must.BeLong(tb)
	dir, address := tb.TempDir(), cluster.FreeAddresses(tb, 1)[0]
	config := filepath.Join(dir, "nginx.conf")
	text := fmt.Sprintf(nginxConfig, dir, address, origin, directives)
	if os.Geteuid() == 0 {
		text = "user root root;\n" + text
	}
	must.OK(tb, os.WriteFile(config, []byte(text), 0o600))
	serve(tb, command(tb, dir, "nginx", "-e", "stderr", "-c", config), address)
	return "http://" + address
}
