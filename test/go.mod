module github.com/tidegate/tidegate/test

go 1.26.8
