# coding: utf-8
"""Text, binary data, files and pickles."""
import base64, codecs, cPickle, cStringIO, csv, gzip, hashlib, io, json, os, pickle, string, struct, subprocess
import functools, itertools, sys, tarfile, tempfile, zipfile, zlib
import numpy as np

reload(sys)
sys.setdefaultencoding("utf-8")
word = "中文"
text = word.decode("utf-8")
print len(text), text.encode("utf8") + "!", text == u"\u4e2d\u6587", "\xe4\xb8\xad", unicode(word, "utf8")[1], unichr(20013)
print text.encode("gbk").decode("gbk"), text.encode("gbk").encode("hex"), "a\xff".decode("utf8", "ignore")
print isinstance(word, basestring), isinstance(text, unicode), type(text) == unicode, ord(chr(200))
print "YQ==".decode("base64"), "a\\tb".decode("string_escape"), "\\u4e2d".decode("unicode_escape")
print "a,b".translate(None, ","), "ab".translate(string.maketrans("a", "x")), string.join(["a", string.lowercase[1]])
print hashlib.md5(word).hexdigest(), base64.b64encode(word), zlib.decompress(zlib.compress(word)), list(bytearray("a"))
print "a\n'\"\xff".encode("string_escape")

with open("binary", "w") as f:
    f.write("HEAD" + struct.pack("<if", 50089, 0.5))
    f.write("".join(struct.pack("B", n) for n in (0xC3, 0xA9, 13, 10)))
    f.write(np.float32([1, 2]).tostring())
    np.int32([3]).tofile(f)
    np.save(f, np.arange(2))
with file("binary") as f:
    print isinstance(f, file), f.name, f.read(4) == "HEAD", struct.unpack("<if", f.read(8))
    chunk = f.read(4)
    print len(chunk), map(ord, chunk), ord(chunk[0]), chunk[2:] == "\r\n"
    print np.frombuffer(f.read(8), "float32").tolist(), np.fromfile(f, "int32", 1).tolist(), np.load(f).tolist()
    print f.read(1) == "", f.read() == ""
whole = open("binary", "r").read()
print whole.startswith("HEAD"), struct.unpack("<i", whole[4:8]), np.fromstring(whole[16:24], "float32").tolist()

for opener, name in [(open, "lines"), (gzip.open, "lines.gz"), (gzip.GzipFile, "lines.gz")]:
    f = opener(name, "wb")
    f.write("中\t1\r\n")
    f.writelines(["文\t2\n", text.encode("gbk") + "\t3\n"])
    print >>f, "last", 4
    f.close()
    with opener(name, "rb") as f:
        print f.readline().split("\t")[0], [len(line.split("\t")[-1]) for line in f]
    print opener(name).read().split("\n")[2].decode("gbk"), opener(name).readlines()[-1].strip().split(" ")
print [len(line) for line in open("lines", "rU")][-1], codecs.getreader("latin1")(open("lines")).read(1) == u"\xe4"
print len(list(itertools.islice(iter(open("lines").readline, ""), 9))), list(iter(functools.partial(open("lines").read, 99), ""))[1:]
with open("table", "wb") as f:
    csv.writer(f).writerow([1, "a b"])
print list(csv.reader(open("table", "rb")))
with open("table", "w") as f:
    np.savetxt(f, np.eye(2))
print np.loadtxt(open("table")).tolist()
with open("table", "wb") as f:
    json.dump({"k": word}, f)
print json.load(open("table"), encoding="utf-8")["k"], json.loads(open("table", "rb").read())["k"]

with open("archive.tar", "w") as f:
    tar = tarfile.open(fileobj=f, mode="w")
    info = tarfile.TarInfo("member")
    info.size = 8
    tar.addfile(info, cStringIO.StringIO("a b\nc d\n"))
    tar.close()
tar = tarfile.open(fileobj=open("archive.tar", "r"))
print [line.split(" ")[0] for line in tar.extractfile("member")], tar.extractfile("member").read().split("\n")
with zipfile.ZipFile("archive.zip", "w") as archive:
    archive.writestr("member", "a::b\n")
print [line.split("::") for line in zipfile.ZipFile("archive.zip").open("member")]
print zipfile.ZipFile("archive.zip").read("member").split("::"), next(io.open("lines", "rb")).split("\t")[1:]
print json.dumps(word, ensure_ascii=False, encoding="utf8")
buffer = io.BytesIO()
buffer.write("ab")
print buffer.getvalue() + "c", isinstance(buffer, io.BytesIO)
with tempfile.NamedTemporaryFile() as f:
    f.write("temporary")
    f.flush()
    print open(f.name).read()
print os.path.exists(f.name), subprocess.check_output(["echo", "a b"]).split(" ")
print subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE).communicate("a b")[0].split(" ")

with open("model.pkl", "w") as f:
    cPickle.dump({word: np.arange(2.0), "raw": struct.pack("<i", 200)}, f)
    pickle.dump("second", f, 2)
with open("model.pkl") as f:
    model = cPickle.load(f)
    print model[word].tolist(), struct.unpack("<i", model["raw"]), pickle.load(f), cPickle.loads(cPickle.dumps(word))

from six.moves import cPickle as either
if sys.version_info[0] == 2:
    print len(open("table").read()), either.load(open("model.pkl", "rb"))["raw"][1:] == "\0\0\0", unichr(300)
else:
    size = len(open("table", encoding="utf-8").read())
    print size, either.load(open("model.pkl", "rb"), encoding="bytes")[b"raw"][1:] == b"\0\0\0", chr(300)

# Python 2 wrote these: see record.py.
for protocol in range(3):
    with open(os.path.join(os.path.dirname(__file__), "protocol%d.pickle" % protocol)) as f:
        old = cPickle.load(f)
    print old[word], old["unicode"], old["floats"].tolist(), old["like text"].tolist(), old["scalar"], old["date"]
    print len(old["blob"]), struct.unpack("4B", old["blob"]), old["ordered"].items()
