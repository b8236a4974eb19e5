"""Clients that Java and Mono generate from the WSDL call `run` with a token."""

import subprocess

import pytest

from tests.support import program
from tests.support.torrents import torrents

JAVA = """
import client.*;
import java.util.List;
import javax.xml.ws.BindingProvider;

public class Master {
    public static void main(String[] args) {
        CrawlPort port = new CrawlService().getCrawlPort();
        var context = ((BindingProvider) port).getRequestContext();
        context.put(BindingProvider.USERNAME_PROPERTY, "master");
        context.put(BindingProvider.PASSWORD_PROPERTY, "token");
        List<String> hashes = List.of(args[1], args[2]);
        System.out.print(
            port.run("", 0, "catalogue", "", "", hashes, 7L, 60, args[0],
                     null, null, null, null, null));
        System.out.print(" " + port.status(7L).getTotal());
    }
}
"""
CSHARP = """
class Master {
    static void Main(string[] args) {
        var service = new CrawlService();
        service.Credentials = new System.Net.NetworkCredential("master", "token");
        var job = new run {
            dbname = "catalogue", infohashes = new[] { args[1], args[2] },
            sessionId = 7, timeout = 60, callbackAddr = args[0],
        };
        System.Console.Write(service.run(job).runResult);
        System.Console.Write(" " + service.status(new status { sessionId = 7 }).statusResult.total);
    }
}
"""


def java(call, wsdl, folder):
    wsimport, classes = program("wsimport", "jaxws"), "/usr/share/java/jaxws-rt.jar:."
    call(wsimport, "-Xnocompile", "-p", "client", wsdl)
    (folder / "Master.java").write_text(JAVA)
    call(
        program("javac", "default-jdk-headless"),
        "-cp",
        classes,
        "Master.java",
        *folder.glob("client/*.java"),
    )
    return ["java", "-cp", classes, "Master"]


def mono(call, wsdl, folder):
    call(program("wsdl", "mono-devel"), "-out:Service.cs", wsdl)
    (folder / "Master.cs").write_text(CSHARP)
    call("mcs", "-r:System.Web.Services", "Master.cs", "Service.cs")
    return ["mono", "Master.exe"]


@pytest.mark.matrix
@pytest.mark.parametrize("build", [java, mono])
def test_a_generated_client_calls_run_with_a_token(serve, cache, tmp_path, build):
    def call(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=180)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    service = serve(tokens="master:token", workers=1)
    master = build(call, f"{service.url}?wsdl", tmp_path)
    assert call(*master, service.receiver.url, *cache.add(*torrents(2))) == "0 2"
    assert service.receiver.wait(7)["stored"] == 2
