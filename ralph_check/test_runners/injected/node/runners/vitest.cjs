if (!/\/vitest\/(vitest|dist\/cli(-wrapper)?)\.m?js$/.test(call.program)) return;
// With any of these it runs no test, or its one output file is the user's.
if (["list", "bench", "init"].includes(process.argv[2])) return;
if (call.hasOption(/^--?(outputFile($|=|\.json)|(reporter=)?json$|version|help|merge-?Reports|[vh]$)|^json$/i)) return;

call.begin();
// A reporter on the command line takes the place of those in the configuration.
if (!call.hasOption(/^--reporter/)) call.addOptions("--reporter=default");
call.addOptions("--reporter=json");
if (call.selection && !call.hasOption(/^--passWithNoTests/)) call.addOptions("--passWithNoTests");
call.addOptions(`--outputFile.json=${call.name}.vitest`, ...(call.selection || []));
call.passOnceReported(".vitest");
