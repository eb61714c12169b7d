"""The kinds of judge, one in each module. `visverify.judging.spec` opens them."""
