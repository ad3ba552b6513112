"""Assets made by docs/embed.sh, with siblings made by gzip, as curl fetches them."""

import os
from urllib.parse import quote

from peers import HERE, PeerTest, curl, main, noise, program, run

SERVER = r"""
#include <oklo/http/files.h>
#include <stdio.h>

extern const oklo_http_asset www_assets[];

int main(void) {
    oklo_loop *loop;
    oklo_http_server *server;
    oklo_http_server_options options = {.listen = {.host = "127.0.0.1"}};
    if (oklo_loop_create(&loop, NULL) || oklo_http_server_create(&server, loop, &options) ||
        oklo_http_route_files(server, "/*", &(oklo_http_files_options){.assets = www_assets}))
        return 1;
    fprintf(stderr, "listening on 127.0.0.1:%d\n",
            oklo_address_port(oklo_http_server_address(server)));
    return oklo_loop_run(loop);
}
"""


class AssetsTest(PeerTest):
    def test_every_name_and_byte_survives(self):
        files = {"index.html": b"page", "empty": b"", "a/b/noise.bin": noise(100_000),
                 ' caf\u00e9 "\\??=%s$(x)1': b"odd", "app.js": b"let a;\n" * 5000,
                 ".well-known/a/b": b"public"}
        hidden = [".git/config", ".well-known/.a", ".well-known/a/.b", "a/.well-known/b"]
        for name, content in {**files, **dict.fromkeys(hidden, b"hidden")}.items():
            self.write(f"www/{name}", content)
        run("gzip", "--keep", self.folder / "www/app.js")
        table = run("sh", HERE.parents[1] / "docs/embed.sh", self.folder / "www", "www_assets")
        self.assertEqual(table.stdout.count(b"unsigned char"), len(files) + 1)
        build = program("..")
        run(*os.environ.get("CC", "cc").split(), *os.environ.get("CFLAGS", "").split(), "-std=c11",
            "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", build / "include", "-pthread",
            self.write("assets.c", table.stdout), self.write("server.c", SERVER),
            build / "lib/liboklo.a", "-o", self.folder / "server")
        server = self.start(self.folder / "server")
        for name, content in files.items():
            self.assert_same_bytes(curl("--compressed", server.url("/" + quote(name))), content)
        packed = curl("--header", "Accept-Encoding: gzip", server.url("/app.js"))
        self.assert_same_bytes(packed, (self.folder / "www/app.js.gz").read_bytes())


main()
