"""Modules, packages and child processes."""
import __builtin__, commands, ConfigParser, multiprocessing, os, os.path, Queue, StringIO, subprocess, sys
import urllib, urllib2, urlparse
from itertools import *

__builtin__.everywhere = "shared"
import shop.prices

print shop.prices.report(), shop.inner.absolute.NAME, "helper" in sys.modules
print commands.getoutput("echo hi"), Queue.Queue().empty(), list(izip("a", count())), urllib.quote("a b")
print urlparse.urlparse("http://a/b").path, issubclass(urllib2.HTTPError, urllib2.URLError), os.path.basename("a/b")
parser = ConfigParser.ConfigParser()
parser.readfp(StringIO.StringIO("[a]\nb = 1\nb = 2 ; why\n"))
print parser.getint("a", "b")


def half(n):
    return n / 2


if __name__ == "__main__":
    print os.path.basename(sys.argv[0]), os.path.samefile(sys.path[0], os.path.dirname(__file__) or ".")
    print multiprocessing.Pool(1).map(half, [7])
    print subprocess.check_output([sys.executable, os.path.join(sys.path[0], "shop", "helper.py")]),
