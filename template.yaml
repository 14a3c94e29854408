# This file is Lamplit's, and `lamplit upgrade` keeps it current. Your own part of the stack goes in stack.yaml.
# The build cuts that file into the pieces that the AWS::Include lines below insert.

AWSTemplateFormatVersion: "2010-09-09"
Description: An MCP server on Lambda, with views, saved state, slow jobs and sign-in

Transform:
  # Fills in the parameters before SAM decides whether to publish a new version of the API function.
  # Without it, a deploy that changes only a parameter would leave the old settings live.
  - AWS::LanguageExtensions
  - AWS::Serverless-2016-10-31

Metadata:
  Lamplit:
    StackVersion: 2 # The build refuses a template that is too old for the installed Lamplit.
  cfn-lint:
    config:
      ignore_checks: [W8001] # It takes the Fn::Transform among the conditions for an unused one.

Parameters:
  Environment:
    Description: The environment's name, for settings in stack.yaml that differ between environments.
    Type: String
    AllowedPattern: ^[a-z0-9]+$
    Default: dev
  SignIn:
    Description: Who checks passwords. "none" works only for an App(public=True).
    Type: String
    AllowedValues: [cognito, oidc, none]
    Default: cognito
  AlarmEmail:
    Description: Where alarms are sent. Optional.
    Type: String
    AllowedPattern: ^$|^[^@\s]+@[^@\s]+$
    Default: ""

  ExtraCallbackUrls:
    Description: Cognito. More callbacks for the ClientId output, such as ChatGPT's, separated by commas.
    Type: String
    AllowedPattern: ^$|^[^\s,#]+://[^\s,#]+(,[^\s,#]+://[^\s,#]+)*$
    ConstraintDescription: must be whole URLs, separated by commas and no spaces
    Default: ""
  OpenRegistration:
    Description: Cognito. Lets anyone register an OAuth client. Cognito never asks your people whether they trust one.
    Type: String
    AllowedValues: ["false", "true"]
    Default: "false"
  AuthorizationServer:
    Description: Cognito. Whose OAuth metadata clients read. Cognito's own does not list PKCE, which stops some.
    Type: String
    AllowedValues: [self, cognito]
    Default: self

  OidcIssuer:
    Description: OIDC. The tokens' exact "iss".
    Type: String
    AllowedPattern: ^$|^https://\S+$
    Default: ""
  OidcAudience:
    Description: OIDC. The tokens' "aud", if it is not the MCP URL.
    Type: String
    Default: ""
  OidcScopes:
    Description: OIDC. Scopes that every token needs, if not "mcp".
    Type: String
    Default: ""
  OidcOptionalScopes:
    Description: OIDC. Scopes that only some tools need.
    Type: String
    Default: ""
  OidcScopePrefix:
    Description: OIDC. What clients put before a scope's name when they ask for it.
    Type: String
    Default: ""
  OidcGroupsClaim:
    Description: OIDC. The claim that lists groups, if not "groups".
    Type: String
    Default: ""
  OidcSubjectClaim:
    Description: OIDC. The claim that identifies a person, if not "sub".
    Type: String
    Default: ""
  OidcEndpoints:
    Description: OIDC. For an issuer whose metadata does not list PKCE, the URL above its /authorize and /token.
    Type: String
    AllowedPattern: ^$|^https://\S+$
    Default: ""
  OidcKeys:
    Description: OIDC. The issuer's public keys as a JSON key set, if they are not to be fetched from it.
    Type: String
    MaxLength: 2048 # All of a function's variables share 4 KB.
    Default: ""

  DomainName:
    Description: A domain of your own, such as mcp.example.com. Needs HostedZoneId or CertificateArn.
    Type: String
    AllowedPattern: ^$|^([a-z0-9-]+\.)+[a-z0-9-]+$
    ConstraintDescription: must be a host name in lower case
    Default: ""
  HostedZoneId:
    Description: The Route 53 zone in which to make the domain's records.
    Type: String
    Default: ""
  CertificateArn:
    Description: The domain's certificate in this region. With HostedZoneId, leave empty to have one made.
    Type: String
    Default: ""

  AllowedOrigins:
    Description: Origins of browser-based MCP clients, separated by commas.
    Type: String
    Default: ""
  RequestsPerSecond:
    Description: The gateway answers 429 above this rate, counted over all users.
    Type: Number
    MinValue: 1
    Default: 100
  WarmInstances:
    Description: How many instances of the API function a ping keeps ready. 0 sends no pings.
    Type: Number
    MinValue: 0
    MaxValue: 20
    Default: 1
  WorkerConcurrency:
    Description: How many jobs run at once.
    Type: Number
    MinValue: 2
    MaxValue: 1000
    Default: 10
  LogRetentionDays:
    Type: Number
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653]
    Default: 30
  Tracing:
    Description: Active records X-Ray traces of both functions. PassThrough records none.
    Type: String
    AllowedValues: [Active, PassThrough]
    Default: Active
  SnapStart:
    Description: Starts the API function from a snapshot, for a monthly charge.
    Type: String
    AllowedValues: ["false", "true"]
    Default: "false"
  # Begin: shipped application only

  BedrockRegion:
    Description: Turns on image and video generation with Amazon Bedrock in this region, such as us-west-2.
    Type: String
    Default: ""
  BedrockVideoBucket:
    Description: A bucket in BedrockRegion for Bedrock to write video to, if the stack is in another region.
    Type: String
    Default: ""
  ReplicateSecretArn:
    Description: Turns on generation with Replicate. The full ARN of a secret that holds its API token.
    Type: String
    Default: ""
  ImageModels:
    Description: Model ids for generate_image, separated by commas. Empty for the defaults, "none" for off.
    Type: String
    Default: ""
  EditModels:
    Description: The same for edit_image.
    Type: String
    Default: ""
  VideoModels:
    Description: The same for generate_video.
    Type: String
    Default: ""
  # End: shipped application only

Rules:
  OidcNeedsAnIssuer:
    RuleCondition: !Equals [!Ref SignIn, oidc]
    Assertions:
      - Assert: !Not [!Equals [!Ref OidcIssuer, ""]]
        AssertDescription: SignIn=oidc needs OidcIssuer.
  OidcSettingsNeedOidc:
    RuleCondition: !Not [!Equals [!Ref SignIn, oidc]]
    Assertions:
      # Keys or an audience left over from another issuer would weaken the check of Cognito's tokens.
      - Assert: !And
          - !Equals [!Ref OidcIssuer, ""]
          - !Equals [!Ref OidcAudience, ""]
          - !Equals [!Ref OidcScopes, ""]
          - !Equals [!Ref OidcOptionalScopes, ""]
          - !Equals [!Ref OidcScopePrefix, ""]
          - !Equals [!Ref OidcGroupsClaim, ""]
          - !Equals [!Ref OidcSubjectClaim, ""]
          - !Equals [!Ref OidcEndpoints, ""]
          - !Equals [!Ref OidcKeys, ""]
        AssertDescription: The Oidc parameters need SignIn=oidc. Set that, or empty them.
  DomainNeedsACertificate:
    RuleCondition: !Not [!Equals [!Ref DomainName, ""]]
    Assertions:
      - Assert: !Or [!Not [!Equals [!Ref HostedZoneId, ""]], !Not [!Equals [!Ref CertificateArn, ""]]]
        AssertDescription: DomainName needs HostedZoneId or CertificateArn.
  # Begin: shipped application only
  ProvidersNeedSignIn:
    RuleCondition: !Equals [!Ref SignIn, none]
    Assertions:
      - Assert: !And [!Equals [!Ref BedrockRegion, ""], !Equals [!Ref ReplicateSecretArn, ""]]
        AssertDescription: With SignIn=none anyone could spend your money on Bedrock or Replicate.
  # End: shipped application only

Mappings:
  # The mapping StackFile, with each function's memory, is inserted here too.
  Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Mappings.json } }

Conditions:
  UsesCognito: !Equals [!Ref SignIn, cognito]
  RegistrationIsOpen: !And [!Condition UsesCognito, !Equals [!Ref OpenRegistration, "true"]]
  ServesOwnMetadata: !And [!Condition UsesCognito, !Equals [!Ref AuthorizationServer, self]]
  HasDomain: !Not [!Equals [!Ref DomainName, ""]]
  UsesSnapStart: !Equals [!Ref SnapStart, "true"]
  KeepsWarm: !Not [!Equals [!Ref WarmInstances, "0"]]
  KeepsSeveralWarm: !And [!Condition KeepsWarm, !Not [!Equals [!Ref WarmInstances, "1"]]]
  Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Conditions.json } }

Globals:
  Function:
    # The build reads these two lines, so that the artifact always fits the functions.
    Runtime: python3.13
    Architectures: [arm64]
    CodeUri: .
    MemorySize: 1769 # The size at which Lambda gives one whole vCPU.
    Environment:
      # Put a variable that holds a parameter on the function itself. LanguageExtensions does not fill it in here,
      # so a change to the parameter would publish no new version.
      Variables:
        LAMPLIT_TABLE: !Ref Table
        LAMPLIT_BUCKET: !Ref Bucket
        LAMPLIT_QUEUE_URL: !Ref Queue
        LAMPLIT_DEAD_LETTER_QUEUE_ARN: !GetAtt DeadLetterQueue.Arn
        LAMPLIT_SECRET_ARN: !Ref RequestStateSecret
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName
        AWS_ENDPOINT_URL: !Ref AWS::NoValue # Absent on AWS. `sam local` sets only variables that are named here.

Resources:
  # ---- Requests ----

  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      # No stage name, which would hide /.well-known. No authorizer, which would drop the 401 challenge.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref RequestsPerSecond
        ThrottlingBurstLimit: !Ref RequestsPerSecond
      AccessLogSettings:
        DestinationArn: !GetAtt GatewayLogs.Arn
        # The path is left out, because that of a download link gives access to the file.
        Format: >-
          {"request_id":"$context.requestId","ip":"$context.identity.sourceIp","method":"$context.httpMethod",
          "status":$context.status,"latency_ms":"$context.responseLatency",
          "error":"$context.integrationErrorMessage"}

  ApiFunction:
    Type: AWS::Serverless::Function
    DependsOn: WorkerFunction # The worker must know a new kind of job before the first is accepted.
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: infra # Where the Makefile is. SAM would otherwise copy the whole project, .venv too.
      WorkingDirectory: .
    Properties:
      Handler: lamplit_app.api.handler
      Role: !GetAtt ApiRole.Arn
      Timeout: 29 # The gateway gives up at 30.
      Tracing: !Ref Tracing
      LoggingConfig:
        LogGroup: !Ref ApiLogs
      MemorySize: !FindInMap [StackFile, MemorySize, ApiFunction]
      EphemeralStorage:
        Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/ApiStorage.json } }
      VpcConfig:
        Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/ApiVpc.json } }
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      VersionDeletionPolicy: Delete # Every version with a snapshot is charged for.
      SnapStart:
        ApplyOn: !If [UsesSnapStart, PublishedVersions, None]
      Environment:
        Variables:
          # Without a domain, the URL comes from the gateway's event: naming HttpApi here would make a cycle.
          LAMPLIT_PUBLIC_URL: !If [HasDomain, !Sub "https://${DomainName}/mcp", ""]
          LAMPLIT_ALLOWED_ORIGINS: !Ref AllowedOrigins
          LAMPLIT_ISSUER: !If [UsesCognito, !GetAtt Users.Outputs.Issuer, !Ref OidcIssuer]
          LAMPLIT_COGNITO_DOMAIN: !If [UsesCognito, !GetAtt Users.Outputs.SignInUrl, ""]
          LAMPLIT_AUTHORIZATION_SERVER: !If [ServesOwnMetadata, self, ""]
          LAMPLIT_CLIENT_REGISTRATION: !If [RegistrationIsOpen, "cimd,dcr", !If [UsesCognito, cimd, ""]]
          # Clients that register themselves get only OIDC scopes. The audience still ties a token to this server.
          LAMPLIT_SCOPES: !If [RegistrationIsOpen, openid, !Ref OidcScopes]
          LAMPLIT_OPTIONAL_SCOPES: !Ref OidcOptionalScopes
          LAMPLIT_SCOPE_PREFIX: !Ref OidcScopePrefix
          LAMPLIT_AUDIENCE: !Ref OidcAudience
          LAMPLIT_GROUPS_CLAIM: !Ref OidcGroupsClaim
          LAMPLIT_SUBJECT_CLAIM: !Ref OidcSubjectClaim
          LAMPLIT_OAUTH_ENDPOINTS: !Ref OidcEndpoints
          LAMPLIT_JWKS: !Ref OidcKeys
          Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Variables.json } }
      Events:
        Everything:
          Type: HttpApi
          Properties:
            ApiId: !Ref HttpApi

  WarmingRule:
    Type: AWS::Events::Rule
    Condition: KeepsWarm
    Properties:
      ScheduleExpression: rate(1 minute)
      Targets:
        - Id: Api
          Arn: !Ref ApiFunction.Alias
          Input: !Sub '{"lamplit": "warm", "instances": ${WarmInstances}}'
          RetryPolicy: { MaximumRetryAttempts: 0 } # The next one is a minute away.

  WarmingPermission:
    Type: AWS::Lambda::Permission
    Condition: KeepsWarm
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref ApiFunction.Alias
      Principal: events.amazonaws.com
      SourceArn: !GetAtt WarmingRule.Arn

  # The instance that gets the ping passes it on. In the role itself, this would make a cycle.
  WarmingPolicy:
    Type: AWS::IAM::Policy
    Condition: KeepsSeveralWarm
    Properties:
      PolicyName: Warming
      Roles: [!Ref ApiRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: lambda:InvokeFunction, Resource: !Ref ApiFunction.Alias }

  # ---- Jobs ----

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
      ProjectRootDirectory: infra
      WorkingDirectory: .
    Properties:
      Handler: lamplit_app.worker.handler
      Role: !GetAtt WorkerRole.Arn
      Timeout: 900
      Tracing: !Ref Tracing
      LoggingConfig:
        LogGroup: !Ref WorkerLogs
      MemorySize: !FindInMap [StackFile, MemorySize, WorkerFunction]
      EphemeralStorage:
        Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/WorkerStorage.json } }
      VpcConfig:
        Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/WorkerVpc.json } }
      RecursiveLoop: Allow # A job continues by queueing itself. Lamplit caps that; Lambda would stop it at 16.
      Environment:
        Variables:
          LAMPLIT_WORKER: "true" # Lets it import a module that makes the HTTP handler, without sign-in settings.
          LAMPLIT_ISSUER: !If [UsesCognito, !GetAtt Users.Outputs.Issuer, !Ref OidcIssuer] # For app.acting_for.
          Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Variables.json } }
      Events:
        Jobs:
          Type: SQS
          Properties:
            Queue: !GetAtt Queue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !Ref WorkerConcurrency
        DeadLetters:
          Type: SQS
          Properties:
            Queue: !GetAtt DeadLetterQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: 2
        Sweep:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            Input: '{"lamplit": "sweep"}'

  Queue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete # The table holds the jobs. The sweep replaces lost messages.
    UpdateReplacePolicy: Delete
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 5400 # Six worker time-outs. The sweep retries a crashed job long before that.
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn
        maxReceiveCount: 5

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600
      VisibilityTimeout: 5400

  # ---- Data. The table and the bucket outlive the stack. ----

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: true
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
      SSESpecification:
        SSEEnabled: true
      TimeToLiveSpecification:
        AttributeName: expires_at
        Enabled: true
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: due_shard, AttributeType: S }
        - { AttributeName: due_at, AttributeType: "N" }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: due_shard, KeyType: HASH }
            - { AttributeName: due_at, KeyType: RANGE }
          Projection:
            ProjectionType: KEYS_ONLY

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: { SSEAlgorithm: AES256 }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      CorsConfiguration:
        CorsRules:
          # A view's origin is unknown, or null. The signed form is the permission, and no cookie is involved.
          - { AllowedMethods: [POST], AllowedOrigins: ["*"], MaxAge: 3600 }
      LifecycleConfiguration:
        Rules:
          - Id: UploadsBeforeTheyAreCopied
            Status: Enabled
            Prefix: lamplit-incoming/
            ExpirationInDays: 2
          - Id: JobFilesThatTheSweepMissed
            Status: Enabled
            Prefix: jobs/
            ExpirationInDays: 45
          # Begin: shipped application only
          - Id: VideosAlreadyCopiedToTheirJob
            Status: Enabled
            Prefix: bedrock/
            ExpirationInDays: 2
          # End: shipped application only

  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TlsOnly
            Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
            Condition:
              Bool: { aws:SecureTransport: "false" }

  RequestStateSecret:
    Type: AWS::SecretsManager::Secret
    DeletionPolicy: Delete # It protects only questions that are open at this moment.
    UpdateReplacePolicy: Delete
    Properties:
      Description: Seals the state of a multi-round request, so that any instance can continue it
      GenerateSecretString:
        PasswordLength: 64
        ExcludePunctuation: true

  # ---- Permissions. The roles are written out because SAM's own can read every queue and write every log. ----

  SharedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - dynamodb:BatchGetItem
              - dynamodb:ConditionCheckItem
              - dynamodb:DeleteItem
              - dynamodb:GetItem
              - dynamodb:PutItem
              - dynamodb:Query
              - dynamodb:UpdateItem
            Resource: !GetAtt Table.Arn
          - Effect: Allow
            Action: sqs:SendMessage
            Resource: !GetAtt Queue.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource:
              - !Sub ${Bucket.Arn}/jobs/*
              - !Sub ${Bucket.Arn}/lamplit-incoming/*
              - !Sub ${Bucket.Arn}/uploads/*
          - Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/lamplit/${Table}/*
          - Effect: Allow # The key that encrypts tokens is made on first use, and is never replaced.
            Action: ssm:PutParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/lamplit/${Table}/key
            Condition:
              StringNotEquals: { ssm:Overwrite: "true" }
          - Effect: Allow
            Action: [xray:PutTelemetryRecords, xray:PutTraceSegments]
            Resource: "*" # X-Ray has nothing narrower.

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [!Ref SharedPolicy]
      Policies:
        - PolicyName: Api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref RequestStateSecret
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
        - Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/ApiPolicy.json } }

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [!Ref SharedPolicy]
      Policies:
        - PolicyName: Worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                Resource: [!GetAtt Queue.Arn, !GetAtt DeadLetterQueue.Arn]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/due
              - Effect: Allow
                Action: s3:DeleteObject
                Resource:
                  - !Sub ${Bucket.Arn}/jobs/*
                  - !Sub ${Bucket.Arn}/lamplit-incoming/*
                  - !Sub ${Bucket.Arn}/uploads/*
              - Effect: Allow
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
                Condition:
                  StringLike: { s3:prefix: [jobs/*, lamplit-incoming/*, uploads/*] }
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WorkerLogs.Arn
        - Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/WorkerPolicy.json } }

  # ---- Logs ----

  GatewayLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/vendedlogs/${AWS::StackName}/gateway
      RetentionInDays: !Ref LogRetentionDays

  ApiLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}/api
      RetentionInDays: !Ref LogRetentionDays

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}/worker
      RetentionInDays: !Ref LogRetentionDays

  # ---- The parts in infra/ ----

  # Sign-in is two stacks because the function needs the pool, and the clients need the function's URL.
  Users:
    Type: AWS::CloudFormation::Stack
    Condition: UsesCognito
    DeletionPolicy: Delete # The pool inside is retained.
    UpdateReplacePolicy: Delete
    Properties:
      TemplateURL: infra/users.yaml
      Parameters:
        Name: !Ref AWS::StackName
        OpenRegistration: !Ref OpenRegistration

  Clients:
    Type: AWS::CloudFormation::Stack
    Condition: UsesCognito
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      TemplateURL: infra/clients.yaml
      Parameters:
        UserPoolId: !GetAtt Users.Outputs.UserPoolId
        ExtraCallbackUrls: !Ref ExtraCallbackUrls
        McpUrl: !If [HasDomain, !Sub "https://${DomainName}/mcp", !Sub "${HttpApi.ApiEndpoint}/mcp"]

  Domain:
    Type: AWS::CloudFormation::Stack
    Condition: HasDomain
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      TemplateURL: infra/domain.yaml
      Parameters:
        DomainName: !Ref DomainName
        HostedZoneId: !Ref HostedZoneId
        CertificateArn: !Ref CertificateArn
        ApiId: !Ref HttpApi
        Stage: !Ref HttpApi.Stage

  Monitoring:
    Type: AWS::CloudFormation::Stack
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      TemplateURL: infra/monitoring.yaml
      Parameters:
        Name: !Ref AWS::StackName
        AlarmEmail: !Ref AlarmEmail
        ApiId: !Ref HttpApi
        GatewayLogs: !Ref GatewayLogs
        ApiFunction: !Ref ApiFunction
        WorkerFunction: !Ref WorkerFunction
        Queue: !GetAtt Queue.QueueName
        DeadLetterQueue: !GetAtt DeadLetterQueue.QueueName
        Table: !Ref Table

  # ---- The project's own resources ----

  Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Resources.json } }

Outputs:
  McpUrl:
    Description: Paste this into an assistant
    Value: !If [HasDomain, !Sub "https://${DomainName}/mcp", !Sub "${HttpApi.ApiEndpoint}/mcp"]
  ClientId:
    Condition: UsesCognito
    Description: For assistants that ask for an OAuth client id, such as Cursor
    Value: !GetAtt Clients.Outputs.ClientId
  UserPoolId:
    Condition: UsesCognito
    Value: !GetAtt Users.Outputs.UserPoolId
  DomainTarget:
    Condition: HasDomain
    Description: Without HostedZoneId, point a CNAME record for your domain here
    Value: !GetAtt Domain.Outputs.Target
  DashboardUrl:
    Value: !GetAtt Monitoring.Outputs.DashboardUrl
  TableName:
    Value: !Ref Table
  BucketName:
    Value: !Ref Bucket
  QueueUrl:
    Value: !Ref Queue
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  ApiFunctionName:
    Value: !Ref ApiFunction
  WorkerFunctionName:
    Value: !Ref WorkerFunction
  Fn::Transform: { Name: AWS::Include, Parameters: { Location: .aws-sam/stack/Outputs.json } }
