import java.util.Map;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import org.sourcelab.kafka.connect.apiclient.Configuration;
import org.sourcelab.kafka.connect.apiclient.KafkaConnectClient;
import org.sourcelab.kafka.connect.apiclient.request.dto.ConnectorPluginConfigDefinition;
import org.sourcelab.kafka.connect.apiclient.request.dto.NewConnectorDefinition;
import org.sourcelab.kafka.connect.apiclient.request.post.PostConnectorRestart;
import org.sourcelab.kafka.connect.apiclient.rest.exceptions.ResourceNotFoundException;

/** Makes every call of SourceLab's typed client, and prints what it understood of the replies. */
public class Drive {
    static final String CLASS = "org.apache.kafka.connect.file.FileStreamSourceConnector";

    public static void main(String[] arguments) throws Exception {
        var client = new KafkaConnectClient(new Configuration(arguments[0]));
        String name = "driven", file = arguments[1], topic = arguments[2];
        var config = Map.of("connector.class", CLASS, "name", name, "file", file, "topic", topic);

        say("version", client.getConnectServerVersion().getVersion());
        say("plugin", client.getConnectorPlugins().stream().anyMatch(p -> p.getClassName().equals(CLASS)));
        var lacking = Map.of("connector.class", CLASS, "name", name, "file", file);
        var verdict = client.validateConnectorPluginConfig(new ConnectorPluginConfigDefinition(CLASS, lacking));
        for (var each : verdict.getConfigs()) {
            if (!each.getValue().getErrors().isEmpty()) say("invalid", each.getDefinition().getName());
        }
        say("added", client.addConnector(new NewConnectorDefinition(name, config)).getName());
        await(() -> !client.getConnectorTopics(name).getTopics().isEmpty());
        say("topics", client.getConnectorTopics(name).getTopics());
        say("listed", client.getConnectors().contains(name));
        say("keys", new TreeSet<>(client.getConnectorConfig(name).keySet()));
        say("type", client.getConnector(name).getType());
        say("tasks", client.getConnectorTasks(name).size());
        say("info", client.getConnectorsWithExpandedInfo().getDefinitionForConnector(name).getName());
        say("status", client.getConnectorsWithExpandedStatus().getStatusForConnector(name).getName());
        say("both", client.getConnectorsWithAllExpandedMetadata().getConnectorNames().contains(name));
        say("updated", client.updateConnectorConfig(name, config).getName());
        client.pauseConnector(name);
        await(() -> client.getConnectorTaskStatus(name, 0).getState().equals("PAUSED"));
        client.resumeConnector(name);
        await(() -> client.getConnectorTaskStatus(name, 0).getState().equals("RUNNING"));
        say("restarted", client.restartConnector(name) && client.restartConnectorTask(name, 0)
            && client.restartConnector(new PostConnectorRestart(name).withIncludeTasks(true)));
        say("reset", client.resetConnectorTopics(name));
        client.stopConnector(name);
        await(() -> client.getConnectorStatus(name).getConnector().get("state").equals("STOPPED"));
        say("deleted", client.deleteConnector(name));
        try {
            client.getConnector(name);
        } catch (ResourceNotFoundException error) {
            say("gone", error.getMessage());
        }
    }

    static void say(String what, Object value) {
        System.out.println(what + ": " + value);
    }

    static void await(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) Thread.sleep(20);
    }
}
