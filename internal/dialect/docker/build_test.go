package docker

import (
	"slices"
	"testing"

	"github.com/ngxproof/ngxproof/internal/dialect"
	"github.com/ngxproof/ngxproof/internal/source"
)

func TestDockerfile(t *testing.T) {
	const copied = "/etc/nginx/conf.d/default.conf from site.conf:1"
	built := func(dockerfile string) files { return files{"Dockerfile": dockerfile, "site.conf": site} }
	run(t, []row{
		{"an ARG before FROM names the image", built("ARG V=1.22\nFROM nginx:${V}-alpine\n"), []string{"image nginx:1.22-alpine"}},
		{"ENV outlasts the build, and ARG does not", built(from + "ARG A=1\nARG U\nENV B=$A C=\"x y\" D=$U E=${U:-e}\nENV F old form\n"), []string{"not A=1", "B=1", "C=x y", "D=?", "E=e", "F=old form"}},
		{"a stage goes on from an earlier one", built("FROM nginx AS Base\n" + copySite + "USER 101\nFROM base\n"), []string{copied, "user 101", "image nginx"}},
		{"the last stage need not be nginx's", built("FROM nginx AS prod\n" + copySite + "FROM node AS dev\n"), []string{copied}},
		{"a file keeps its name in a folder", built(from + "COPY site.conf /etc/nginx/conf.d\nWORKDIR /etc\nWORKDIR x\nCOPY *.conf .\n"), []string{"/etc/nginx/conf.d/site.conf from site.conf:1", "/etc/x/site.conf from site.conf:1"}},
		{"a folder gives its content", files{"Dockerfile": from + "ADD conf /etc/nginx", "conf/conf.d/a.conf": site}, []string{"/etc/nginx/conf.d/a.conf from conf/conf.d/a.conf:1"}},
		{"assets only exist", files{"Dockerfile": from + "COPY www /srv", "www/a.js": ""}, []string{"/srv/a.js from ?"}},
		{"the context may be above", files{"docker/Dockerfile": from + "COPY docker/a.conf /etc/nginx/conf.d/", "docker/a.conf": site}, []string{"/etc/nginx/conf.d/a.conf from docker/a.conf:1"}},
		{"a source cannot leave the context", files{"Dockerfile": from + "COPY ../../site.conf /etc/nginx/conf.d/default.conf", "site.conf": site}, []string{copied}},
		{".dockerignore thins a folder", files{"Dockerfile": from + "COPY c /c", "c/a.conf": "", "c/b.conf": "", ".dockerignore": "c/*\n!c/a.conf"}, []string{"/c/a.conf from c/a.conf:1", "not /c/b.conf from c/b.conf:1"}},
		{"a file passes through a stage", built("FROM node AS b\nWORKDIR /app\nCOPY . .\nRUN npm run build\n" + from + "COPY --from=b /app/site.conf /etc/nginx/conf.d/default.conf\nCOPY --from=b /app/dist /srv"), []string{copied, "more in /srv"}},
		{"unless that edits it", built("FROM node\nCOPY . .\nRUN node fill site.conf\n" + from + "COPY --from=0 site.conf /etc/nginx/conf.d/"), []string{"/etc/nginx/conf.d/site.conf from ?"}},
		{"a here-document has its lines", built(from + "COPY <<'EOF' /etc/nginx/conf.d/a.conf\nserver { return 200 $host; }\nEOF\n"), []string{"/etc/nginx/conf.d/a.conf from Dockerfile:3", "no findings"}},
		{"an unquoted one loses nginx's variables", built(from + "COPY <<EOF /etc/nginx/conf.d/a.conf\nserver {\nreturn 200 $host; }\nEOF\n"), []string{"error unescaped-docker-variable Dockerfile:4"}},
		{"RUN has three forms", built(from + "RUN echo a \\\n b\nRUN [\"echo\", \"a b\"]\nRUN <<EOF\necho c\nEOF\n"), []string{"run echo a  b", "run 'echo' 'a b'", "run echo c\n"}},
		{"the shell form runs a shell", built(from + "CMD nginx -g 'daemon off;'\n"), []string{`command [] ["/bin/sh" "-c" "nginx -g 'daemon off;'"]`}},
		{"ENTRYPOINT drops an inherited CMD", built("FROM nginx AS a\nCMD [\"x\"]\nFROM a\nENTRYPOINT [\"nginx\"]\n"), []string{`command ["nginx"] []`}},
		{"Windows saves it", built("\ufefffrom nginx\r\ncopy site.conf \\\r\n /etc/nginx/conf.d/default.conf\r\n"), []string{copied}},
		{"a misspelt source", built(from + "COPY sites.conf /etc/nginx/conf.d/"), []string{"error missing-docker-source Dockerfile:2"}},
		{"a neighbour that is copied too", built(from + copySite + "COPY site2.conf /etc/nginx/conf.d/"), []string{"warning missing-docker-source Dockerfile:3"}},
		{"an ignored source", files{"Dockerfile": from + copySite, "site.conf": site, ".dockerignore": "*.conf"}, []string{"error missing-docker-source Dockerfile:2"}},
		{"an absent source", files{"Dockerfile": from + copySite}, []string{"warning missing-docker-source Dockerfile:2", "/etc/nginx/conf.d/default.conf from ?"}},
		{"a source that git ignores", files{"Dockerfile": from + copySite, ".gitignore": "/site.conf"}, []string{"no findings"}},
		{"a site that is built first", files{"Dockerfile": from + "COPY dist /usr/share/nginx/html"}, []string{"no findings", "more in /usr/share/nginx/html"}},
	})
}

func TestTheContextMayBeAboveTheFolderThatIsChecked(t *testing.T) {
	tree := files{"docker/Dockerfile": from + "COPY docker/conf /etc/nginx/conf.d", "docker/conf/a.conf": site, "docker/conf/b.conf": site, ".dockerignore": "docker/conf/b.conf"}
	got := Load(t.Context(), source.NewRepo(tree.FS(), "docker"), Spec{Kind: Dockerfile, Files: []string{"Dockerfile"}}, dialect.Options{})
	if !slices.Equal(got.Used, []string{"conf/a.conf"}) || len(got.Findings) > 0 {
		t.Errorf("got %q and %+v", got.Used, got.Findings)
	}
}
