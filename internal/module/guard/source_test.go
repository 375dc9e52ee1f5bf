package guard_test

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/nearside-operator/nearside/internal/module"
)

const (
	root       = "../../.."
	importRoot = "github.com/nearside-operator/nearside"
)

// moduleFiles lists the source of the modules' controllers, and of all our packages that they import, but for this one.
func moduleFiles() []string {
	GinkgoHelper()
	definitions, err := filepath.Glob(filepath.Join(root, "controllers", "*", "module.go"))
	Expect(definitions, err).To(HaveLen(len(module.Known)))
	var folders, files []string
	for _, definition := range definitions {
		folders = append(folders, filepath.Dir(definition))
	}
	for i := 0; i < len(folders); i++ {
		pkg, err := build.ImportDir(folders[i], 0)
		Expect(err).NotTo(HaveOccurred())
		for _, name := range pkg.GoFiles {
			files = append(files, filepath.Join(folders[i], name))
		}
		for _, imported := range pkg.Imports {
			path, ours := strings.CutPrefix(imported, importRoot)
			if folder := filepath.Join(root, path); ours && filepath.Base(path) != "guard" && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return files
}

// unguarded lists the places in a file that start a goroutine in which a panic would end the process.
// The source may be nil, as for [parser.ParseFile].
func unguarded(name string, source any) []string {
	GinkgoHelper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, source, parser.SkipObjectResolution)
	Expect(err).NotTo(HaveOccurred())
	var places []string
	for node := range ast.Preorder(file) {
		if remedy := remedyFor(node); remedy != "" {
			places = append(places, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), remedy))
		}
	}
	return places
}

func remedyFor(node ast.Node) string {
	if _, bare := node.(*ast.GoStmt); bare {
		return "use guard.Go"
	}
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) == 0 {
		return ""
	}
	callee, last := types.ExprString(call.Fun), call.Args[len(call.Args)-1]
	switch method := filepath.Ext(callee); {
	case callee == "guard.Go":
	case (method == ".Go" || method == ".TryGo" || method == ".AfterFunc") && !strings.HasPrefix(types.ExprString(last), "guard."):
		return "wrap the function in guard.Func or guard.Task"
	case callee == "cache.New" && !mentions(last, "GuardedInformers"):
		return "set NewInformer to host.GuardedInformers"
	case callee == "grpc.NewServer" && !mentions(call, "UnaryInterceptor"):
		return "recover in an interceptor, as gRPC runs each call in a goroutine"
	}
	return ""
}

func mentions(within ast.Node, name string) bool {
	for node := range ast.Preorder(within) {
		if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
			return true
		}
	}
	return false
}

var _ = Describe("the source of the modules", func() {
	It("guards every goroutine", func() {
		files := moduleFiles()
		Expect(files).To(ContainElement(HaveSuffix("portforward.go")))
		var places []string
		for _, name := range files {
			places = append(places, unguarded(name, nil)...)
		}
		Expect(places).To(BeEmpty())
	})

	DescribeTable("could not hide",
		func(statement string) {
			Expect(unguarded("f.go", "package p; func f() {"+statement+"}")).To(HaveLen(1))
		},
		Entry(nil, "go work()"),
		Entry(nil, "group.Go(func() error { return guard.Task(work)() })"),
		Entry(nil, "time.AfterFunc(time.Second, work)"),
		Entry(nil, "cache.New(config, cache.Options{})"),
		Entry(nil, "grpc.NewServer(grpc.MaxRecvMsgSize(1))"),
	)
})
