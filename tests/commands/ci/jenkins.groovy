// Stands for Jenkins: evaluates a Jenkinsfile, runs its `sh` steps, and prints each build as JSON.
// Stages run one after another in one workspace, so each meets the files of the one before.
// Errors and interruptions travel as they do in the plugins Pipeline: Declarative, Groovy and Basic Steps.
import groovy.json.JsonOutput

// Stands for FlowInterruptedException. `limit` is the number of the enclosing timeout that expired, if one did.
class Interruption extends InterruptedException {
    Integer limit
    boolean actual = true
}

abstract class Jenkins extends Script {
    Map build, variables = [:], stashes = [:], bodies = [:], params = [NIGHTLY: false], env = [BRANCH_NAME: 'main', BUILD_NUMBER: '41']
    Map current // the sections of the stage that is being read
    Map mishaps = [:] // what to throw, by the stage's name and then by the step's
    List causes = [], children
    Throwable noCopy
    String running
    int limits
    File workspace, folder
    boolean dry

    void setProperty(String name, value) { metaClass.setProperty(this, name, value) } // not the script's binding
    def getCurrentBuild() { [getBuildCauses: { String type -> causes.findAll { it == type } }] }

    void methodMissing(String name, args) {
        if (name in ['options', 'agent', 'when', 'steps', 'post', 'stages', 'parallel']) {
            current[name] = args[0] instanceof Closure ? args[0] : null
        } else if (name in ['parameters', 'triggers', 'docker', 'always']) {
            if (args[0] instanceof Closure) args[0]()
        } else if (name in ['label', 'image', 'args', 'cron', 'booleanParam', 'beforeAgent', 'archiveArtifacts', 'echo']) {
            build.get(name, []) << args[0]
        } else {
            throw new MissingMethodException(name, getClass(), args)
        }
    }

    String getNone() { 'none' }
    void pipeline(Closure body) { perform(null, body) }
    void stage(String name, Closure body) { bodies[name] = body; children << name }
    boolean expression(Closure test) { test() }
    void mishap(String step) { if (mishaps[running]?.get(step)) throw mishaps[running][step] }

    // The options wrap the agent with its checkout and its image, and the agent wraps the steps and `post`.
    void perform(String name, Closure body) {
        Map stage = current = [wrappers: []]
        body()
        stage.options?.call()
        if (name) build.get('stage', []) << name
        stage.wrappers.reverse().inject({ -> inAgent(name, stage) }) { inner, wrapper -> return { -> wrapper(inner) } }.call()
    }

    void inAgent(String name, Map stage) {
        if (stage.when && !stage.when.call()) return
        running = name
        stage.agent?.call()
        mishap('agent')
        List errors = []
        def attempt = { Closure part -> try { part?.call() } catch (IOException | Interruption error) { errors << error } }
        children = []
        (stage.stages ?: stage.parallel)?.call()
        children.each { child -> if (stage.parallel || !errors) attempt { perform(child, bodies[child]) } }
        if (stage.parallel) errors.sort { it instanceof Interruption ? 1 : 0 } // any error outranks an interruption
        [stage.steps, stage.post].each(attempt)
        if (errors) throw errors.first()
    }

    // Without a body, `timeout` and `catchError` are options of a stage.
    void timeout(Map limit) { current.wrappers << { Closure body -> timeout(limit, body) } }
    void catchError(Map given) { current.wrappers << { Closure body -> catchError(given, body) } }

    void timeout(Map limit, Closure body) {
        build.get('timeout', []) << limit.time
        int own = ++limits
        try {
            body()
        } catch (Interruption interruption) {
            if (interruption.limit == own) interruption.actual = false
            throw interruption
        } finally {
            limits--
        }
    }

    void catchError(Map given, Closure body) {
        try {
            body()
        } catch (IOException error) {
            if (build.result != 'ABORTED') build.result = given.buildResult
            build.log += error.message
        } catch (Interruption interruption) {
            if (interruption.actual && given.catchInterruptions == false) throw interruption
            build.result = 'ABORTED'
        }
    }

    void dir(String name, Closure body) { folder = new File(workspace, name); body() }
    void deleteDir() { if (!dry) folder.deleteDir() }
    void junit(Map given) { build.get('junit', []).addAll(matching(given.testResults)*.name) }
    void stash(Map given) { mishap('stash'); stashes[given.name] = matching(given.includes).collectEntries { [it, it.bytes] } }
    String lastWithArtifacts() { 'latest' }
    void copyArtifacts(Map given) { if (noCopy) throw noCopy; build.copied = given.projectName }
    String readFile(String name) { dry ? 'a==1\nb==2\n' : new File(workspace, name).text }
    Map string(Map binding) { binding }

    void unstash(String name) {
        if (!stashes.containsKey(name)) throw new IOException("No such saved stash $name")
        stashes[name].each { file, bytes -> file.parentFile.mkdirs(); file.bytes = bytes }
    }

    void withCredentials(List bindings, Closure body) { withEnv(bindings.collect { "$it.variable=s3cret" }, body) }

    void withEnv(List pairs, Closure body) {
        def before = variables
        variables += pairs.collectEntries { it.toString().split('=', 2) as List }
        try { body() } finally { variables = before }
    }

    void sh(String text) {
        build.get('sh', []) << text
        build.get('pins', []) << env.OPMATRIX_PINS
        mishap('sh')
        if (dry) return
        def script = new File(workspace.parentFile, 'script.sh')
        script.write(text, 'UTF-8')
        script.executable = true
        def builder = new ProcessBuilder(script.path).directory(workspace).redirectErrorStream(true)
        builder.environment().putAll(variables)
        def process = builder.start()
        build.log += process.inputStream.getText('UTF-8')
        if (process.waitFor()) throw new IOException("exit ${process.exitValue()}")
    }

    List matching(String pattern) {
        def (parent, suffix) = pattern.split(/\/\*/)
        new File(workspace, parent).listFiles()?.findAll { it.name.endsWith(suffix) } ?: []
    }

    Map play(Closure body = { this.run() }) {
        build = [result: 'SUCCESS', log: '']
        catchError([buildResult: 'FAILURE'], body)
        build
    }
}

Script load(String file) {
    def configuration = new org.codehaus.groovy.control.CompilerConfiguration(scriptBaseClass: 'Jenkins')
    def script = new GroovyShell(getClass().classLoader, configuration).parse(new File(file).getText('US-ASCII'))
    script.workspace = new File('.').canonicalFile
    script
}

def builds = [:], ours = load(args[0]), theirs = load(args[1])
ours.dry = theirs.dry = true
builds.ours = ours.play()
builds.mishaps = [
    checkout: [[agent: new IOException('no checkout')]],
    shard_limit: [[sh: new Interruption(limit: 2)]],
    build_limit: [[sh: new Interruption(limit: 1)]],
    abort: [[sh: new Interruption()]],
    abort_in_queue: [[agent: new Interruption()]],
    checkout_then_abort: [[agent: new IOException('no checkout')], [sh: new Interruption()]],
    failure_then_abort: [[sh: new IOException('exit 1'), stash: new Interruption()]],
].collectEntries { name, each ->
    ours.stashes = [:]
    ours.mishaps = ['x86-avx2 1/4': each[0], 'x86-avx2 2/4': each[1]]
    def build = ours.play()
    [name, [build.result, build.sh.last().contains('opmatrix report')]]
}
builds.bases = [
    [[BRANCH_NAME: 'main']],
    [[BRANCH_NAME: 'PR-1', CHANGE_TARGET: 'release/1']],
    [[BRANCH_NAME: 'feature']],
    [[JOB_NAME: 'folder/job']],
    [[BRANCH_NAME: 'main'], new NoSuchMethodError('no such DSL method')],
    [[BRANCH_NAME: 'PR-1', CHANGE_TARGET: 'main'], new IOException('no permission')],
].collect {
    ours.mishaps = [:]
    ours.env = it[0]
    ours.noCopy = it[1]
    def build = ours.play()
    [build.result, build.copied, build.archiveArtifacts.last().artifacts.contains('base')]
}
builds.pull_request = theirs.play()
builds.pinned = load(args[2]).with { it.dry = true; it.play() }

theirs.dry = false
theirs.causes = ['hudson.triggers.TimerTrigger$TimerTriggerCause']
theirs.stashes = [:]
builds.nightly = theirs.play()

theirs.stashes.values().first().clear()
builds.dropped = theirs.play { theirs.perform('Merge', theirs.bodies.Merge) }

theirs.stashes = [:]
theirs.variables = [BROKEN: '1']
builds.broken = theirs.play()
println JsonOutput.toJson(builds)
