if (!/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(call.program)) return;
// With any of these it runs no test, or its JSON is the user's.
if (call.hasOption(/^--?(json|output-?File|list-?Tests|show-?Config|version|help|init|clear-?Cache|[vh]$)/i)) return;

call.begin();
call.addOptions("--json", `--outputFile=${call.name}.jest`);
if (call.selection) {
  if (!call.hasOption(/^--filter/)) call.addOptions(`--filter=${call.here}/jest_filter.cjs`);
  call.addOptions("--passWithNoTests");
  call.passOnceReported(".jest");
  globalThis.ralphCheckWants = (path) => call.selection.includes(call.realPath(path));
}
